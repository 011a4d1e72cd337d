//! The history of an optimisation: a CSV file with a row for each evaluation, from which a later run goes on.
//!
//! Its columns are the variables, a program's named outputs, the objectives, the constraints that functions gave,
//! and last `failure` and `problem`. That one holds the format's version and a checksum of the command, or of the
//! formulas, and is empty on a row that somebody typed. A table of earlier experiments needs only the variables and
//! what was measured. It is read as any table is, and is kept under another name when it is first added to.
//!
//! A rerun first asks for points, and answers them from the file for as long as it can. With the same seed and
//! budget it thus goes on exactly as the first run would have.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use evolute_optimize::Outputs;
use evolute_table::{Known, Options, Table, Values, quoted};

use super::Optimizer;
use super::optimizer::State;
use super::problem::Problem;
use crate::error::list;
use crate::{Error, csv_cell, write_file};

const VERSION: u32 = 1;
const LAST_COLUMNS: [&str; 2] = ["failure", "problem"];
const CONSTRAINT_STEMS: [&str; 2] = ["inequality", "equality"];

/// `Cells` is a file's text. Each row comes with its place in the file.
#[derive(Default)]
struct Cells {
    headers: Vec<String>,
    rows: Vec<(String, Vec<String>)>,
    /// This says whether the file is as this module writes it, so that rows can be added to it.
    is_own: bool,
}

/// `Record` is one evaluation, as it would be told.
struct Record {
    point: Vec<f64>,
    outputs: Outputs,
}

pub(super) struct HistoryFile {
    pub path: PathBuf,
    cells: Cells,
    /// This is what the `problem` column holds in this run.
    mark: String,
    has_failed: bool,
}

impl Optimizer {
    /// Tells the evaluations in the file at `path`, if there is one, and keeps all later ones there. It may be known
    /// whether constraints will be told.
    pub(super) fn open_history(&mut self, path: &Path, tells_constraints: Option<bool>) -> Result<(), Error> {
        crate::check_destination(path, "the history", &[])?;
        let mut file = HistoryFile {
            path: path.to_owned(),
            cells: Cells::default(),
            mark: mark(&self.state.problem),
            has_failed: false,
        };
        let own = self.history_headers([0, 0]);
        if let Some(name) =
            own.iter().enumerate().find_map(|(at, name)| own[..at].contains(name).then_some(name))
        {
            return Err(Error::Option(format!(
                "a history has a column of its own named `{name}`: give the variable or the output another name"
            )));
        }
        if fs::metadata(path).is_ok_and(|about| about.len() > 0) {
            file.cells = read(path, &self.state.problem, &mut self.notes)?;
            let records = self
                .records(&mut file, tells_constraints)
                .map_err(|fault| Error::Table(format!("{}{fault}", path.display())))?;
            let count = records.len();
            self.recall(records)?;
            let spent =
                if self.stop().is_some() { ", which leave nothing to do within the limits" } else { "" };
            self.notes.push(format!("went on from the {count} evaluations in {}{spent}", path.display()));
        }
        self.history_file = Some(file);
        Ok(())
    }

    /// Returns the columns of a history with so many told inequalities and equalities.
    fn history_headers(&self, constraints: [usize; 2]) -> Vec<String> {
        let State { problem, search, .. } = &self.state;
        let numbered = |stem: &'static str, count: usize| (1..=count).map(move |at| format!("{stem}_{at}"));
        let mut headers = [&problem.names[..], &problem.outputs].concat();
        let stem = if problem.outputs.is_empty() { "value" } else { "objective" };
        match search.settings().objectives {
            1 => headers.push(stem.to_owned()),
            count => headers.extend(numbered(stem, count)),
        }
        CONSTRAINT_STEMS
            .into_iter()
            .zip(constraints)
            .for_each(|(stem, count)| headers.extend(numbered(stem, count)));
        headers.extend(LAST_COLUMNS.map(str::to_owned));
        headers
    }

    /// Reads the evaluations in a `file`. The error is the rest of a sentence that begins with its path.
    fn records(
        &mut self,
        file: &mut HistoryFile,
        tells_constraints: Option<bool>,
    ) -> Result<Vec<Record>, String> {
        let State { problem, search, .. } = &self.state;
        let Cells { headers, rows, is_own } = &mut file.cells;
        let counts = CONSTRAINT_STEMS
            .map(|stem| (1..).take_while(|at| headers.contains(&format!("{stem}_{at}"))).count());
        let known = self.history_headers(counts);
        let (n, told) = (problem.names.len(), self.told_columns());
        let constraints =
            &known[known.len() - LAST_COLUMNS.len() - counts[0] - counts[1]..][..counts[0] + counts[1]];
        let needed = [&known[..n + told], constraints].concat();
        // What was measured may have a name of its own.
        let others: Vec<usize> = (0..headers.len()).filter(|&at| !known.contains(&headers[at])).collect();
        if let ([other], false) = (&others[..], *is_own)
            && (told == 1 || known[n] == "value")
            && !headers.contains(&known[n])
        {
            self.notes.push(format!(
                "took the column {} of {} as the {}",
                quoted(&headers[*other]),
                file.path.display(),
                known[n]
            ));
            headers[*other].clone_from(&known[n]);
        }
        let position = |name: &String| headers.iter().position(|header| header == name);
        let is_known = |header: &String| {
            known.contains(header) || (!problem.outputs.is_empty() && header.starts_with("objective"))
        };
        let Some(columns) = needed
            .iter()
            .map(position)
            .collect::<Option<Vec<usize>>>()
            .filter(|_| headers.iter().all(is_known))
        else {
            let theirs =
                list(headers.iter().map(String::as_str).filter(|header| !LAST_COLUMNS.contains(header)));
            return Err(format!(
                " is the history of another problem: it has the columns {theirs}, and this problem has {}",
                list(needed.iter().map(String::as_str))
            ));
        };
        let marks = position(&LAST_COLUMNS[1].to_owned());
        let mut records = Vec::new();
        let mut misfits = Vec::new();
        for (place, row) in rows.iter() {
            check_mark(marks.map_or("", |at| &row[at]), &file.mark)
                .map_err(|fault| format!(", {place}, {fault}"))?;
            let number = |(at, &column): (usize, &usize)| {
                read_cell(problem, at, &row[column])
                    .map_err(|fault| format!(", {place}, column {}: {fault}", quoted(&headers[column])))
            };
            let mut point = columns.iter().enumerate().map(number).collect::<Result<Vec<f64>, String>>()?;
            let mut measured = point.split_off(n).into_iter().map(|value| vec![value]);
            let mut outputs = Outputs::default();
            outputs.objectives = measured.by_ref().take(told).collect();
            outputs.inequalities = measured.by_ref().take(counts[0]).collect();
            outputs.equalities = measured.collect();
            match problem.misfit(search.space(), &point) {
                Some(misfit) => misfits.push(format!("{place}, where {misfit}")),
                None => records.push(Record { point, outputs }),
            }
        }
        match (misfits.first(), records.is_empty()) {
            (Some(first), true) => {
                return Err(format!(
                    " is the history of another problem: no row fits the variables, as on {first}"
                ));
            }
            (Some(first), false) => self.notes.push(format!(
                "left out {} rows of {} that do not fit the variables, as on {first}",
                misfits.len(),
                file.path.display()
            )),
            (None, _) => {}
        }
        // If everything failed, the fault was the program's, and it may have been mended since.
        if told > 0
            && !records
                .iter()
                .any(|record| record.outputs.objectives.iter().any(|column| column[0].is_finite()))
        {
            records.clear();
        }
        match (tells_constraints, constraints.first()) {
            (Some(true), None) if !records.is_empty() => {
                return Err(
                    " is the history of another problem: it has no values of the constraints' functions"
                        .to_owned(),
                );
            }
            (Some(false), Some(column)) => {
                return Err(format!(
                    " is the history of another problem: no function here gives its `{column}`"
                ));
            }
            _ => {}
        }
        Ok(records)
    }

    /// Tells the `records`: first those that the search asks for, as it asks, and then the others.
    fn recall(&mut self, records: Vec<Record>) -> Result<(), Error> {
        let bits = |point: &[f64]| Vec::from_iter(point.iter().map(|value| value.to_bits()));
        let mut places: HashMap<Vec<u64>, VecDeque<usize>> = HashMap::new();
        records
            .iter()
            .enumerate()
            .for_each(|(at, record)| places.entry(bits(&record.point)).or_default().push_back(at));
        let mut records: Vec<Option<Record>> = records.into_iter().map(Some).collect();
        for _ in 0..records.len() {
            let point = self.ask_new(1)?;
            let Some(record) =
                places.get_mut(&bits(&point)).and_then(|places| records[places.pop_front()?].take())
            else {
                break;
            };
            self.tell_points(&record.point, record.outputs)?;
        }
        self.state.search.withdraw();
        for record in records.into_iter().flatten() {
            // A population goes on only once its points are answered, which rounded ones can do if they are out.
            if !self.state.search.replans_for_new_points() {
                self.ask();
            }
            self.tell_points(&record.point, record.outputs)?;
        }
        self.state.search.withdraw();
        Ok(())
    }

    /// Adds the `points` to the history, with what was `told` of them and the objectives among all their `outputs`.
    pub(super) fn keep_in_history(
        &mut self,
        points: &[f64],
        told: &Outputs,
        outputs: &Outputs,
        failure: &str,
    ) {
        let Some(mut file) = self.history_file.take() else { return };
        let problem = &self.state.problem;
        let named = &told.objectives[..problem.outputs.len()];
        let row = |(row, point): (usize, &[f64])| {
            let variables = point.iter().enumerate().map(|(at, &value)| problem.spell(at, value));
            let columns =
                named.iter().chain(&outputs.objectives).chain(&told.inequalities).chain(&told.equalities);
            let numbers =
                columns.map(
                    |column| if column[row].is_nan() { String::new() } else { format!("{:?}", column[row]) },
                );
            variables.chain(numbers).chain([failure.to_owned(), file.mark.clone()]).collect()
        };
        let rows = points
            .chunks(problem.names.len())
            .take(outputs.objectives[0].len())
            .enumerate()
            .map(row)
            .collect();
        let counts = [told.inequalities.len(), told.equalities.len()];
        let widest = std::array::from_fn(|at| {
            file.cells
                .headers
                .iter()
                .filter(|header| {
                    header.starts_with(&format!("{}_", CONSTRAINT_STEMS[at]))
                        && !problem.names.contains(header)
                })
                .count()
                .max(counts[at])
        });
        if let Err(error) =
            file.add(&self.history_headers(counts), rows, self.history_headers(widest), &mut self.notes)
            && !std::mem::replace(&mut file.has_failed, true)
        {
            self.notes.push(format!(
                "the history could not be written at times, and may lack evaluations: {error}"
            ));
        }
        self.history_file = Some(file);
    }
}

impl HistoryFile {
    /// Adds `rows`, which have the columns `from`. The file is written anew if it does not have the `headers` yet.
    fn add(
        &mut self,
        from: &[String],
        rows: Vec<Vec<String>>,
        headers: Vec<String>,
        notes: &mut Vec<String>,
    ) -> Result<(), Error> {
        let arranged = |from: &[String], row: &[String]| {
            let cell = |header: &String| {
                from.iter().position(|own| own == header).map_or_else(String::new, |at| row[at].clone())
            };
            if from == headers { row.to_vec() } else { headers.iter().map(cell).collect() }
        };
        let line = |row: &Vec<String>| Vec::from_iter(row.iter().map(|cell| csv_cell(cell))).join(",") + "\n";
        let cells = &mut self.cells;
        let is_current = cells.headers == headers;
        if !is_current {
            cells.rows.iter_mut().for_each(|(_, row)| *row = arranged(&cells.headers, row));
            cells.headers.clone_from(&headers);
        }
        let first = cells.rows.len();
        cells.rows.extend(rows.iter().map(|row| (String::new(), arranged(from, row))));
        let failed = |source: io::Error| Error::File { path: self.path.clone(), source };
        if is_current && cells.is_own && !self.has_failed {
            let text: String = cells.rows[first..].iter().map(|(_, row)| line(row)).collect();
            return OpenOptions::new()
                .append(true)
                .open(&self.path)
                .and_then(|mut file| file.write_all(text.as_bytes()))
                .map_err(failed);
        }
        if !cells.is_own && fs::metadata(&self.path).is_ok_and(|about| about.len() > 0) {
            let named =
                |count: usize| PathBuf::from(format!("{}{}", self.path.display(), ".original".repeat(count)));
            let copy = (1..).map(named).find(|copy| !copy.exists()).expect("some name is free");
            fs::copy(&self.path, &copy).map_err(failed)?;
            notes.push(format!(
                "wrote {} anew, with a history's columns, and kept it as it was in {}",
                self.path.display(),
                copy.display()
            ));
        }
        cells.is_own = true;
        write_file(
            &self.path,
            String::from_iter([&headers].into_iter().chain(cells.rows.iter().map(|(_, row)| row)).map(line)),
        )
    }
}

/// Returns the format's version, and a checksum of what gives the values, as far as that is text.
fn mark(problem: &Problem) -> String {
    let text = match &problem.command {
        Some(line) => {
            [shlex::split(line).unwrap_or_default().join("\n"), problem.outputs.join(",")].join("\n")
        }
        None => problem.objectives.join(";").split_whitespace().collect(),
    };
    format!("v{VERSION}-{:08x}", crc32fast::hash(text.as_bytes()))
}

fn check_mark(found: &str, own: &str) -> Result<(), String> {
    match found.strip_prefix('v').and_then(|mark| mark.split('-').next()?.parse::<u32>().ok()) {
        _ if found.is_empty() || found == own => Ok(()),
        Some(version) if version > VERSION => Err(format!("is in the newer format {version}: update Evolute")),
        _ => Err("is from another problem, with another command, outputs or objective. Name another history, or empty its column `problem` if its values still hold".to_owned()),
    }
}

/// Reads the cell of the variable at this position, or of a measured value if there is no such variable.
fn read_cell(problem: &Problem, at: usize, cell: &str) -> Result<f64, String> {
    if let Some(labels) = problem.labels.get(&at) {
        let position = |cell: &str| labels.iter().position(|label| label.trim() == cell);
        // A spreadsheet writes `True` as `TRUE`.
        let in_any_case = || labels.iter().position(|label| label.eq_ignore_ascii_case(cell));
        let found = position(cell).or_else(|| position(cell.strip_prefix('\'')?)).or_else(in_any_case);
        let choices = || list(labels.iter().map(String::as_str));
        return found
            .map(|position| position as f64)
            .ok_or_else(|| format!("{} is not among the choices, {}", quoted(cell), choices()));
    }
    match cell {
        "" if at < problem.names.len() => Err("the cell is empty".to_owned()),
        "" => Ok(f64::NAN),
        _ => cell.parse().map_err(|_| format!("{} is not a number", quoted(cell))),
    }
}

fn read(path: &Path, problem: &Problem, notes: &mut Vec<String>) -> Result<Cells, Error> {
    let bytes = fs::read(path).map_err(|source| Error::File { path: path.to_owned(), source })?;
    own_cells(&bytes, path, notes).map_or_else(|| table_cells(path, problem, notes), Ok)
}

/// Reads a file that this module wrote, to the last digit and whatever its labels look like.
fn own_cells(bytes: &[u8], path: &Path, notes: &mut Vec<String>) -> Option<Cells> {
    let mut reader = csv::ReaderBuilder::new().flexible(true).trim(csv::Trim::All).from_reader(bytes);
    let headers: Vec<String> = reader.headers().ok()?.iter().map(str::to_owned).collect();
    if !headers.ends_with(&LAST_COLUMNS.map(str::to_owned)) {
        return None;
    }
    let mut rows: Vec<(String, Vec<String>)> = Vec::new();
    let mut last_width = 0;
    for record in reader.records() {
        let record = record.ok().filter(|record| record.len() <= headers.len())?;
        if record.iter().any(|cell| !cell.is_empty()) {
            last_width = record.len();
            let row = (0..headers.len()).map(|at| record.get(at).unwrap_or_default().to_owned()).collect();
            rows.push((format!("line {}", record.position()?.line()), row));
        }
    }
    // A line with no end may be from a write that was cut off. Its last number is whole only if a comma follows it.
    let is_own = bytes.ends_with(b"\n");
    if let (Some((place, row)), false) = (rows.last_mut(), is_own) {
        row[headers.len() - 1].clear();
        if last_width <= headers.len() - LAST_COLUMNS.len() {
            let advice = "if the line is whole, end it with a line break";
            notes.push(format!(
                "left out {place} of {}, which the file ends in the middle of: {advice}",
                path.display()
            ));
            rows.pop();
        }
    }
    Some(Cells { headers, rows, is_own })
}

fn table_cells(path: &Path, problem: &Problem, notes: &mut Vec<String>) -> Result<Cells, Error> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if ["xlsx", "xlsm", "xls", "ods", "parquet", "gz"].iter().any(|binary| extension == *binary) {
        return Err(Error::Table(format!(
            "{} cannot be added to: save it as CSV to make it a history",
            path.display()
        )));
    }
    let mut options = Options::default();
    let texts = problem.labels.keys().map(|&at| problem.names[at].as_str()).chain(LAST_COLUMNS);
    let texts: Vec<&str> = texts.collect();
    for column in &texts {
        options.expect(Known {
            column: (*column).to_owned(),
            is_labelled: true,
            form: None,
            decimal: None,
            clock: None,
        });
    }
    let table = Table::read(path, &options).map_err(Error::table)?;
    // The flags that its notes offer are those of the commands that read tables.
    notes.extend(table.notes.iter().map(|note| note.split(" (--").next().unwrap_or(note).to_owned()));
    let mut rows = Vec::from_iter((0..table.rows).map(|row| (table.place(row), Vec::new())));
    for column in &table.columns {
        let cells: Vec<String> = match &column.labels {
            Some(labels)
                if texts.contains(&column.name.as_str()) || matches!(column.values, Values::Text(_)) =>
            {
                labels
                    .codes
                    .iter()
                    .map(
                        |&code| {
                            if code.is_nan() { String::new() } else { labels.names[code as usize].clone() }
                        },
                    )
                    .collect()
            }
            _ => {
                let numbers = column.numbers(&table.name).map_err(Error::table)?;
                numbers
                    .iter()
                    .map(|number| if number.is_nan() { String::new() } else { number.to_string() })
                    .collect()
            }
        };
        rows.iter_mut().zip(cells).for_each(|((_, row), cell)| row.push(cell));
    }
    Ok(Cells { headers: table.columns.into_iter().map(|column| column.name).collect(), rows, is_own: false })
}
