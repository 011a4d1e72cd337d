//! Reads symmetric problems in the TSPLIB format (Reinelt, 1991).

use std::collections::HashMap;
use std::ops::Range;

use crate::cities::geo_degrees;
use crate::{Cities, LARGEST_NUMBER, MOST_CITIES, Metric};

const KEYWORDS: [&str; 10] = [
    "NAME",
    "TYPE",
    "COMMENT",
    "DIMENSION",
    "CAPACITY",
    "EDGE_WEIGHT_TYPE",
    "EDGE_WEIGHT_FORMAT",
    "EDGE_DATA_FORMAT",
    "NODE_COORD_TYPE",
    "DISPLAY_DATA_TYPE",
];
const SECTIONS: [&str; 3] = ["NODE_COORD_SECTION", "EDGE_WEIGHT_SECTION", "DISPLAY_DATA_SECTION"];
/// Each type of distance with its metric and its number of coordinates.
const TYPES: [(&str, Option<(Metric, usize)>); 10] = [
    ("EUC_2D", Some((Metric::Rounded, 2))),
    ("EUC_3D", Some((Metric::Rounded, 3))),
    ("CEIL_2D", Some((Metric::Ceiling, 2))),
    ("MAN_2D", Some((Metric::Manhattan, 2))),
    ("MAN_3D", Some((Metric::Manhattan, 3))),
    ("MAX_2D", Some((Metric::Maximum, 2))),
    ("MAX_3D", Some((Metric::Maximum, 3))),
    ("ATT", Some((Metric::Att, 2))),
    ("GEO", Some((Metric::Geo, 2))),
    ("EXPLICIT", None),
];
/// The columns that are given for a row, among so many. One triangle by columns is the other by rows.
type Layout = fn(usize, usize) -> Range<usize>;
const LAYOUTS: [(&str, Layout); 9] = [
    ("FULL_MATRIX", |_, count| 0..count),
    ("UPPER_ROW", |row, count| row + 1..count),
    ("LOWER_ROW", |row, _| 0..row),
    ("UPPER_DIAG_ROW", |row, count| row..count),
    ("LOWER_DIAG_ROW", |row, _| 0..row + 1),
    ("UPPER_COL", |row, _| 0..row),
    ("LOWER_COL", |row, count| row + 1..count),
    ("UPPER_DIAG_COL", |row, _| 0..row + 1),
    ("LOWER_DIAG_COL", |row, count| row..count),
];

/// A problem from a TSPLIB file.
#[derive(Clone, Debug)]
pub struct Tsplib {
    /// In the order of their numbers.
    pub cities: Cities,
    /// Where to draw each, if the file says.
    pub map: Option<Vec<(f64, f64)>>,
    /// Whether the map is longitude and latitude.
    pub is_globe: bool,
}

/// Why a file cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {fault}")]
pub struct TsplibError {
    /// From 1.
    pub line: usize,
    /// What is wrong there.
    pub fault: String,
}

type Result<T> = std::result::Result<T, TsplibError>;

fn fail<T>(line: usize, fault: String) -> Result<T> {
    Err(TsplibError { line, fault })
}

impl Tsplib {
    /// Whether `text` begins as a TSPLIB file does, and not as a table.
    pub fn recognises(text: &str) -> bool {
        let first = text.trim_start().lines().next().and_then(|line| line.split_once(':'));
        first.is_some_and(|(keyword, _)| KEYWORDS.contains(&keyword.trim()))
    }

    /// Reads the text of a file.
    pub fn parse(text: &str) -> Result<Self> {
        let file = File::split(text)?;
        let dimension = file.entry("DIMENSION")?;
        let Some(count) = dimension.value.parse().ok().filter(|count| (1..=MOST_CITIES).contains(count))
        else {
            return fail(
                dimension.line,
                format!("DIMENSION must be from 1 to {MOST_CITIES}, not {}", quoted(dimension.value)),
            );
        };
        let kind = file.choice("EDGE_WEIGHT_TYPE", &TYPES)?;
        let (cities, points) = match kind {
            Some((metric, axes)) => {
                let points = file.entry("NODE_COORD_SECTION")?.points(count, axes)?;
                (Cities::at(metric, points.clone()), Some(points))
            }
            None => {
                let layout = file.choice("EDGE_WEIGHT_FORMAT", &LAYOUTS)?;
                let cities = file.entry("EDGE_WEIGHT_SECTION")?.matrix(count, layout)?;
                let shown =
                    file.entries.get("DISPLAY_DATA_SECTION").or(file.entries.get("NODE_COORD_SECTION"));
                (cities, shown.map(|section| section.points(count, 2)).transpose()?)
            }
        };
        let is_globe = matches!(kind, Some((Metric::Geo, _)));
        let place = |&[x, y, _]: &[f64; 3]| if is_globe { (geo_degrees(y), geo_degrees(x)) } else { (x, y) };
        Ok(Self { cities, map: points.map(|points| points.iter().map(place).collect()), is_globe })
    }
}

struct File<'a> {
    entries: HashMap<&'a str, Entry<'a>>,
    last_line: usize,
}

/// A keyword's value, or a section's lines with their numbers.
struct Entry<'a> {
    line: usize,
    value: &'a str,
    body: Vec<(usize, &'a str)>,
}

impl<'a> File<'a> {
    fn split(text: &'a str) -> Result<Self> {
        let mut file = Self { entries: HashMap::new(), last_line: 1 };
        let mut section = None;
        for (line, content) in
            (1..).zip(text.lines().map(str::trim)).filter(|(_, content)| !content.is_empty())
        {
            file.last_line = line;
            let (keyword, value) = content
                .split_once(':')
                .map_or((content, ""), |(keyword, value)| (keyword.trim(), value.trim()));
            if keyword == "EOF" {
                break;
            } else if keyword == "TYPE" && value.split_whitespace().next() != Some("TSP") {
                return fail(
                    line,
                    format!("TYPE {} is not supported: only TSP, the symmetric problem, is", quoted(value)),
                );
            } else if KEYWORDS.contains(&keyword) || SECTIONS.contains(&keyword) {
                if file.entries.insert(keyword, Entry { line, value, body: Vec::new() }).is_some()
                    && keyword != "COMMENT"
                {
                    return fail(line, format!("{keyword} is given twice"));
                }
                section = SECTIONS.contains(&keyword).then_some(keyword);
            } else if keyword.ends_with("_SECTION") {
                return fail(line, format!("{} is not supported", quoted(keyword)));
            } else if let Some(entry) = section.and_then(|section| file.entries.get_mut(section)) {
                entry.body.push((line, content));
            } else {
                return fail(line, format!("expected a TSPLIB keyword or section, not {}", quoted(keyword)));
            }
        }
        Ok(file)
    }

    fn entry(&self, keyword: &str) -> Result<&Entry<'a>> {
        self.entries
            .get(keyword)
            .map_or_else(|| fail(self.last_line, format!("the file ends with no {keyword}")), Ok)
    }

    fn choice<T: Copy>(&self, keyword: &str, choices: &[(&str, T)]) -> Result<T> {
        let Entry { line, value, .. } = *self.entry(keyword)?;
        match choices.iter().find(|(name, _)| *name == value) {
            Some(&(_, choice)) => Ok(choice),
            None => {
                let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
                fail(
                    line,
                    format!("{keyword} {} is not supported; these are: {}", quoted(value), names.join(", ")),
                )
            }
        }
    }
}

impl Entry<'_> {
    fn points(&self, count: usize, axes: usize) -> Result<Vec<[f64; 3]>> {
        let mut points = vec![None; count];
        for &(line, content) in &self.body {
            let words: Vec<&str> = content.split_whitespace().collect();
            if words.len() != axes + 1 {
                return fail(
                    line,
                    format!("expected a city's number and {axes} coordinates, not {}", quoted(content)),
                );
            }
            let Some(city) = words[0].parse().ok().filter(|city| (1..=count).contains(city)) else {
                return fail(
                    line,
                    format!(
                        "a city's number must be from 1 to the DIMENSION, {count}, not {}",
                        quoted(words[0])
                    ),
                );
            };
            let mut point = [0.0; 3];
            for (coordinate, word) in point.iter_mut().zip(&words[1..]) {
                *coordinate = number(line, word)?;
            }
            if points[city - 1].replace(point).is_some() {
                return fail(line, format!("city {city} is given twice"));
            }
        }
        match points.iter().position(Option::is_none) {
            Some(city) => fail(
                self.line,
                format!("the section has {} of {count} cities, and lacks city {}", self.body.len(), city + 1),
            ),
            None => Ok(points.into_iter().flatten().collect()),
        }
    }

    fn matrix(&self, count: usize, layout: Layout) -> Result<Cities> {
        let words = self
            .body
            .iter()
            .flat_map(|&(line, content)| content.split_whitespace().map(move |word| (line, word)));
        let (given, needed) =
            (words.clone().count(), (0..count).map(|row| layout(row, count).len()).sum::<usize>());
        if given != needed {
            return fail(
                self.line,
                format!("the section has {given} numbers, but {count} cities in this format need {needed}"),
            );
        }
        let mut distances = vec![0.0; count * count];
        let cells = (0..count).flat_map(|row| layout(row, count).map(move |column| (row, column)));
        for ((row, column), (line, word)) in cells.zip(words) {
            let (distance, back) = (number(line, word)?, distances[column * count + row]);
            let between =
                || format!("the distance from city {} to city {} is {distance}", row + 1, column + 1);
            if distance < 0.0 && row != column {
                return fail(line, format!("{}, which is negative", between()));
            }
            if column < row && layout(column, count).contains(&row) && distance != back {
                return fail(
                    line,
                    format!("{}, but {back} on the way back: the matrix must be symmetric", between()),
                );
            }
            (distances[row * count + column], distances[column * count + row]) = (distance, distance);
        }
        Ok(Cities::with_matrix(count, distances))
    }
}

fn number(line: usize, word: &str) -> Result<f64> {
    match word.parse::<f64>() {
        Ok(value) if value.abs() <= LARGEST_NUMBER => Ok(value),
        _ => fail(line, format!("{} is not a number of size at most {LARGEST_NUMBER:e}", quoted(word))),
    }
}

fn quoted(text: &str) -> String {
    format!("`{}`", text.chars().take(60).flat_map(char::escape_debug).collect::<String>())
}
