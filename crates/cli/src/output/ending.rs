//! The last lines of a result, which say how its run ended.

use std::io::{self, Write};

use evolute::Stop;

/// Says what was `done` and how the search ended.
pub fn write(out: &mut dyn Write, stop: Stop, done: &str) -> io::Result<()> {
    let ending = match stop {
        Stop::Exact => "the fit is exact",
        Stop::Converged => "more search would not help",
        Stop::Diverged => "it diverged",
        Stop::Stalled => "stalled short of an optimum",
        Stop::Interrupted => "interrupted",
        Stop::Time => "out of time",
        _ => "out of generations",
    };
    writeln!(out, "{done}: {ending}.")
}

/// Writes the same, and then how to repeat the run if the clock or the user ended it.
pub fn write_repeatable(
    out: &mut dyn Write,
    stop: Stop,
    done: &str,
    seed: u64,
    generations: u64,
) -> io::Result<()> {
    write(out, stop, done)?;
    if matches!(stop, Stop::Time | Stop::Interrupted) && generations > 0 {
        writeln!(out, "To repeat this run: --seed {seed} --generations {generations}")?;
    }
    Ok(())
}
