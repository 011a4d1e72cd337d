//! An outside program as the objective: its command line, and one call of it.
//!
//! The line is split into words once, before any value is put in, and no shell ever sees it. So a value is always
//! one argument, whatever it holds. On Unix each call has a process group of its own, which ends with it if it is
//! stopped.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use evolute_table::quoted;

use super::problem::Problem;
use crate::error::list;

/// So many of the last bytes of each stream are kept.
const TAIL: usize = 1 << 16;
/// A process that the program left behind may hold its streams open. They are read for this long after it ends.
const LINGER: Duration = Duration::from_millis(500);
/// A program that is asked to end has this long to tidy up.
const GRACE: Duration = Duration::from_millis(300);

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Text(String),
    Variable(usize),
}

pub(super) struct Program {
    words: Vec<Vec<Piece>>,
    /// It prints this many numbers.
    outputs: usize,
    timeout: Option<Duration>,
}

impl Program {
    pub fn new(line: &str, problem: &Problem, timeout: Option<Duration>) -> Result<Self, String> {
        let split = shlex::split(line).ok_or("the command has a quotation mark that is not closed")?;
        let mut words = Vec::new();
        for word in &split {
            if matches!(word.as_str(), "|" | "||" | "&&" | ";" | "<" | ">" | ">>" | "2>&1") {
                return Err(format!(
                    "the command has `{word}`, but no shell runs it: put such steps in a script"
                ));
            }
            // An array that is a whole word gives an argument for each element.
            let stem = word.strip_prefix('{').and_then(|word| word.strip_suffix('}'));
            let is_element =
                |at: &usize| problem.names[*at].split_once('[').is_some_and(|(own, _)| Some(own) == stem);
            let elements: Vec<usize> = (0..problem.names.len()).filter(is_element).collect();
            if elements.is_empty() {
                words.push(pieces(word, &problem.names)?);
            }
            words.extend(elements.into_iter().map(|at| vec![Piece::Variable(at)]));
        }
        if !words.iter().flatten().any(|piece| matches!(piece, Piece::Variable(_))) {
            return Err(format!(
                "the command gets no variable: write {{{}}} where its value goes",
                problem.names[0]
            ));
        }
        Ok(Self { words, outputs: problem.outputs.len().max(1), timeout })
    }

    pub fn reads(&self, variable: usize) -> bool {
        self.words.iter().flatten().any(|piece| *piece == Piece::Variable(variable))
    }

    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// Starts a call at `point`. The error says why the program cannot be run.
    pub fn start(&self, problem: &Problem, point: &[f64]) -> Result<Call, String> {
        let spelled = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Variable(at) => problem.spell(*at, point[*at]),
        };
        let words: Vec<String> = self.words.iter().map(|word| word.iter().map(spelled).collect()).collect();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child = command.spawn().map_err(|error| {
            let is_here = error.kind() == io::ErrorKind::NotFound
                && !words[0].contains('/')
                && std::path::Path::new(&words[0]).is_file();
            let advice = if is_here {
                format!("; for the file in this folder, write ./{}", words[0])
            } else {
                String::new()
            };
            format!("the program {} cannot be run: {error}{advice}", quoted(&words[0]))
        })?;
        Ok(Call {
            point: point.to_vec(),
            line: shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| words.join(" ")),
            began: Instant::now(),
            stdout: Tail::of(child.stdout.take().expect("it was piped")),
            stderr: Tail::of(child.stderr.take().expect("it was piped")),
            child,
            has_ended: false,
        })
    }

    /// Returns the numbers that a `call` has printed, or how it has failed, once it is over.
    pub fn poll(&self, call: &mut Call) -> Option<Result<Vec<f64>, String>> {
        let status = match (call.child.try_wait(), self.timeout) {
            (Ok(Some(status)), _) => status,
            (Ok(None), Some(limit)) if call.began.elapsed() > limit => {
                end(std::slice::from_mut(call));
                return Some(Err(format!("was stopped at its time limit of {} s", limit.as_secs_f64())));
            }
            (Ok(None), _) => return None,
            (Err(error), _) => return Some(Err(format!("was lost: {error}"))),
        };
        call.has_ended = true;
        let deadline = Instant::now() + LINGER;
        let [printed, complaint] = [&call.stdout, &call.stderr].map(|tail| tail.last_line(deadline));
        let complaint = complaint
            .map(|line| format!(", and its last message was {}", excerpt(&line)))
            .unwrap_or_default();
        if !status.success() {
            return Some(Err(format!("ended with {status}{complaint}")));
        }
        let Some(line) = printed else { return Some(Err(format!("printed nothing{complaint}"))) };
        let wanted =
            if self.outputs == 1 { "one number".to_owned() } else { format!("{} numbers", self.outputs) };
        Some(
            numbers(&line)
                .filter(|numbers| numbers.len() == self.outputs)
                .ok_or_else(|| format!("printed {} as its last line, and not {wanted}", excerpt(&line))),
        )
    }
}

fn excerpt(line: &str) -> String {
    format!("`{}`", String::from_iter(line.chars().take(200).map(|c| if c.is_control() { ' ' } else { c })))
}

/// Reads numbers between spaces, commas or semicolons, also with Fortran's `D` for the exponent.
fn numbers(line: &str) -> Option<Vec<f64>> {
    let words =
        line.split(|c: char| c.is_whitespace() || matches!(c, ',' | ';')).filter(|word| !word.is_empty());
    words.map(|word| word.replace(['d', 'D'], "e").parse().ok()).collect()
}

/// Takes a `word` apart at each `{name}`. Braces around anything else are text, and `{{name}}` gives `{name}`.
fn pieces(mut word: &str, names: &[String]) -> Result<Vec<Piece>, String> {
    let is_of_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '[' | ']');
    let mut pieces = Vec::new();
    while let Some((before, after)) = word.split_once('{') {
        let (inside, beyond) = after.split_at(after.find(['{', '}']).unwrap_or(after.len()));
        let is_name = inside.starts_with(|c: char| !c.is_ascii_digit()) && inside.chars().all(is_of_name);
        let variable = names.iter().position(|name| name == inside);
        let is_doubled = before.is_empty()
            && pieces.last() == Some(&Piece::Text("{".to_owned()))
            && beyond.starts_with("}}");
        pieces.push(Piece::Text(before.to_owned()));
        if !beyond.starts_with('}') || (variable.is_none() && !is_name) {
            pieces.push(Piece::Text("{".to_owned()));
            word = after;
            continue;
        }
        pieces.push(match variable {
            _ if is_doubled => Piece::Text(inside.to_owned()),
            Some(variable) => Piece::Variable(variable),
            None => {
                let known = list(names.iter().map(String::as_str));
                return Err(format!("the command has {{{inside}}}, and the variables are {known}; for the braces themselves, write {{{{{inside}}}}}"));
            }
        });
        word = &beyond[1..];
    }
    pieces.push(Piece::Text(word.to_owned()));
    Ok(pieces)
}

/// `Tail` is the end of a stream, which a thread reads so that the program never waits to write.
struct Tail {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Tail {
    fn of(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut block = vec![0; TAIL];
            loop {
                let count = match stream.read(&mut block) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    Ok(0) | Err(_) => return,
                    Ok(count) => count,
                };
                let mut bytes = shared.lock().unwrap_or_else(PoisonError::into_inner);
                bytes.extend_from_slice(&block[..count]);
                let surplus = bytes.len().saturating_sub(TAIL);
                bytes.drain(..surplus);
            }
        });
        Self { bytes, reader }
    }

    /// Returns the last line that is not blank, once the stream has ended or the `deadline` has come.
    fn last_line(&self, deadline: Instant) -> Option<String> {
        while !self.reader.is_finished() && Instant::now() < deadline {
            thread::sleep(Duration::from_micros(200));
        }
        let bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(&bytes)
            .rsplit(['\n', '\r'])
            .map(str::trim)
            .find(|line| !line.is_empty())
            .map(str::to_owned)
    }
}

/// `Call` is one run of the program. If it is dropped while it runs, it is killed.
pub(super) struct Call {
    pub point: Vec<f64>,
    /// This is its command line, as it could be typed to repeat it.
    pub line: String,
    pub began: Instant,
    child: Child,
    stdout: Tail,
    stderr: Tail,
    has_ended: bool,
}

impl Call {
    #[cfg(unix)]
    fn signal(&mut self, is_final: bool) {
        use rustix::process::{Pid, Signal, kill_process_group};
        // This fails only if the group has gone already.
        _ = kill_process_group(
            Pid::from_child(&self.child),
            if is_final { Signal::KILL } else { Signal::TERM },
        );
    }

    #[cfg(not(unix))]
    fn signal(&mut self, _: bool) {
        _ = self.child.kill();
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if !self.has_ended {
            self.signal(true);
            _ = self.child.wait();
        }
    }
}

/// Asks the `calls` to end, and gives them a moment. What is left of each is killed when it is dropped.
pub(super) fn end(calls: &mut [Call]) {
    calls.iter_mut().for_each(|call| call.signal(false));
    let deadline = Instant::now() + GRACE;
    calls.iter().for_each(|call| drop(call.stdout.last_line(deadline)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_between_braces_are_replaced() {
        let names = ["x", "w[0]"].map(str::to_owned);
        let filled = |word: &str| {
            let spelled = |piece| match piece {
                Piece::Text(text) => text,
                Piece::Variable(at) => format!("<{at}>"),
            };
            pieces(word, &names).map(|pieces| String::from_iter(pieces.into_iter().map(spelled)))
        };
        for (word, expected) in [
            ("--x={x}", "--x=<0>"),
            ("{x}{w[0]}", "<0><1>"),
            ("BEGIN{print {x}}", "BEGIN{print <0>}"),
            ("{{x}} {{y}}", "{x} {y}"),
            ("{\"a\": {x}}", "{\"a\": <0>}"),
            ("{} {3} { {x", "{} {3} { {x"),
        ] {
            assert_eq!(filled(word).as_deref(), Ok(expected));
        }
        assert!(filled("{y}").unwrap_err().contains("{y}"));
    }
}
