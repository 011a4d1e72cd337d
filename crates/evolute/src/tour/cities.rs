//! Cities from a file or a table, and the picture of a tour through them.

use std::io::Read;
use std::path::Path;

use evolute_table::{Gunzip, Values, is_gzip};
use evolute_tour::{LARGEST_NUMBER, MOST_CITIES, Metric, Tsplib};

use crate::chart::{Axis, Chart, Ink, Mark};
use crate::error::list;
use crate::{Error, Reader, Table, Tour, files};

/// With more cities, their dots would hide the tour.
const MOST_DOTS: usize = 1200;

/// The places to visit, and the distances between them.
#[derive(Clone, Debug)]
pub struct Cities {
    pub(super) distances: evolute_tour::Cities,
    map: Option<Vec<(f64, f64)>>,
    axes: [String; 2],
    notes: Vec<String>,
}

impl Cities {
    /// Reads a TSPLIB file, which may be gzipped, or else a table with `reader`, as [`Cities::from_table`] takes it.
    pub fn read(path: impl AsRef<Path>, reader: &Reader) -> Result<Self, Error> {
        Self::read_from(files::open(path.as_ref())?, &path.as_ref().display().to_string(), reader)
    }

    /// Reads the same from a stream. Messages call it `name`.
    pub fn read_from(mut stream: impl Read, name: &str, reader: &Reader) -> Result<Self, Error> {
        let mut start = Vec::new();
        files::fill(&mut start, &mut stream, 2, name)?;
        let mut whole = start.chain(stream);
        if is_gzip(&start) {
            Self::read_unpacked(&mut Gunzip::new(whole), name, reader)
        } else {
            Self::read_unpacked(&mut whole, name, reader)
        }
    }

    fn read_unpacked(mut stream: &mut dyn Read, name: &str, reader: &Reader) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        files::fill(&mut bytes, &mut stream, files::START, name)?;
        if Tsplib::recognises(&files::decode(&bytes)) {
            files::fill(&mut bytes, &mut stream, files::LARGEST, name)?;
        } else if !name.trim_end_matches(".gz").ends_with(".tsp") || bytes.len() as u64 > files::START {
            return Self::from_table(&reader.read_from(bytes.chain(stream), name)?);
        }
        if let Some(flag) = reader.first_flag() {
            return Err(Error::Option(format!("{name} is a TSPLIB file, so {flag} does not apply to it")));
        }
        let Tsplib { cities, map, is_globe } = Tsplib::parse(&files::decode(&bytes))
            .map_err(|error| Error::Table(format!("{name}, {error}")))?;
        let axes = if is_globe { ["longitude", "latitude"] } else { ["x", "y"] }.map(str::to_owned);
        Ok(Self { distances: cities, map, axes, notes: Vec::new() })
    }

    /// Makes a city of each row. The columns are `x`, `y` and perhaps `z`; or else latitude and longitude in
    /// degrees, which give kilometres on the globe; or else the first two that hold coordinates.
    pub fn from_table(table: &Table) -> Result<Self, Error> {
        if table.rows() > MOST_CITIES {
            return Err(Error::Table(format!(
                "{} has {} points, past the limit of {MOST_CITIES}",
                table.name(),
                table.rows()
            )));
        }
        let (metric, columns) = coordinates(table)?;
        let is_globe = metric == Metric::GreatCircle;
        let mut points = vec![[0.0; 3]; table.rows()];
        for (axis, &column) in columns.iter().enumerate() {
            let limit = if is_globe { [90.0, 360.0][axis] } else { LARGEST_NUMBER };
            for (row, &value) in table.numbers(column)?.iter().enumerate() {
                if !(-limit..=limit).contains(&value) {
                    let fault = if value.is_nan() {
                        "is missing".to_owned()
                    } else {
                        format!("must be from -{limit:?} to {limit:?}, not {value:?}")
                    };
                    return Err(Error::Table(format!(
                        "{}: the coordinate {fault}",
                        table.place(row, column)
                    )));
                }
                points[row][axis] = value;
            }
        }
        let header = |axis: usize| table.columns()[columns[axis]].name.as_str();
        let unit = if is_globe { ", in degrees; lengths are kilometres on the globe" } else { "" };
        let note = format!("the coordinates are {}{unit}", list((0..columns.len()).map(header)));
        let [across, up] = if is_globe { [1, 0] } else { [0, 1] };
        Ok(Self {
            map: Some(points.iter().map(|point| (point[across], point[up])).collect()),
            axes: [across, up].map(|axis| header(axis).to_owned()),
            notes: [table.notes(), &[note]].concat(),
            distances: evolute_tour::Cities::at(metric, points),
        })
    }

    /// Returns the number of cities.
    pub fn count(&self) -> usize {
        self.distances.count()
    }

    /// Returns a line for each guess that was made in reading them.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Returns whether they have coordinates, which a matrix of distances may lack.
    pub fn can_be_drawn(&self) -> bool {
        self.map.is_some()
    }

    /// Returns an SVG picture of `tour`, unless the cities have no coordinates or it is a tour of other
    /// cities.
    pub fn picture(&self, tour: &Tour) -> Option<String> {
        let map = self.map.as_ref()?;
        let stops = tour.order.iter().chain(tour.order.first()).map(|&city| map.get(city).copied());
        let [across, up] = self.axes.each_ref().map(Axis::linear);
        let start = Mark { point: map[0], title: "city 1".to_owned(), ink: Ink::Colour(1) };
        let side = (12.0 * (map.len() as f64).sqrt()).max(700.0) as u32;
        let chart = Chart::new(across, up)
            .size(side * 9 / 7, side)
            .equal_aspect()
            .line(stops.collect::<Option<Vec<_>>>()?, Ink::Colour(0));
        let chart =
            if map.len() <= MOST_DOTS { chart.dots(map.iter().copied(), Ink::Colour(0)) } else { chart };
        Some(chart.marks([start]).svg().to_string())
    }
}

/// Returns the metric that a table's headers suggest, and its columns.
fn coordinates(table: &Table) -> Result<(Metric, Vec<usize>), Error> {
    let named = |names: &[&str]| {
        table.headers().position(|header| names.iter().any(|name| header.eq_ignore_ascii_case(name)))
    };
    if let (Some(x), Some(y)) = (named(&["x"]), named(&["y"])) {
        return Ok((Metric::Euclidean, [x, y].into_iter().chain(named(&["z"])).collect()));
    }
    if let (Some(east), Some(north)) = (named(&["east", "easting"]), named(&["north", "northing"])) {
        return Ok((Metric::Euclidean, vec![east, north]));
    }
    if let (Some(latitude), Some(longitude)) =
        (named(&["latitude", "lat"]), named(&["longitude", "lon", "long", "lng"]))
    {
        return Ok((Metric::GreatCircle, vec![latitude, longitude]));
    }
    let mut numeric: Vec<usize> = (0..table.columns().len())
        .filter(|&column| {
            table.columns()[column].form.is_none()
                && !matches!(table.columns()[column].values, Values::Text(_))
        })
        .collect();
    let counts_rows = |column: usize| {
        table
            .numbers(column)
            .is_ok_and(|values| values[0] <= 1.0 && values.windows(2).all(|pair| pair[1] == pair[0] + 1.0))
    };
    if numeric.len() > 2 && counts_rows(numeric[0]) {
        numeric.remove(0);
    }
    match numeric[..] {
        [x, y] => Ok((Metric::Euclidean, vec![x, y])),
        [_, _, ..] => Err(Error::Table(format!(
            "any of {} could be the coordinates in {}: head them `x` and `y`, or give a matrix of distances as a TSPLIB file",
            list(numeric.iter().map(|&column| &*table.columns()[column].name)),
            table.name()
        ))),
        _ => Err(Error::Table(format!(
            "{} is no TSPLIB file, and lacks two numeric columns of coordinates; its columns are {}",
            table.name(),
            list(table.headers())
        ))),
    }
}
