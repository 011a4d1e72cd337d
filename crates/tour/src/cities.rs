//! Cities and the distances between them. Those of TSPLIB are rounded as its definition says
//! (Reinelt, 1991), since published optima depend on it.

/// The most cities in a tour.
pub const MOST_CITIES: usize = 200_000;
/// The largest size of a coordinate or a distance.
pub const LARGEST_NUMBER: f64 = 1e100;

/// The mean radius in kilometres.
const EARTH: f64 = 6371.0088;

/// How coordinates give a distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// A straight line.
    Euclidean,
    /// Kilometres on the globe, from latitude and longitude in degrees.
    GreatCircle,
    /// `EUC_2D` and `EUC_3D`
    Rounded,
    /// `CEIL_2D`
    Ceiling,
    /// `MAN_2D` and `MAN_3D`
    Manhattan,
    /// `MAX_2D` and `MAX_3D`
    Maximum,
    /// `ATT`
    Att,
    /// `GEO`, from latitude and longitude in degrees and minutes.
    Geo,
}

/// At least one city, and a symmetric distance.
#[derive(Clone, Debug)]
pub struct Cities(Source);

#[derive(Clone, Debug)]
enum Source {
    /// On a globe, points of the unit sphere.
    Points(Metric, Vec<[f64; 3]>),
    Matrix(usize, Vec<f64>),
}

impl Cities {
    /// Cities at `points`, whose coordinates are at most [`LARGEST_NUMBER`] in size.
    pub fn at(metric: Metric, mut points: Vec<[f64; 3]>) -> Self {
        for point in &mut points {
            let [latitude, longitude] = match metric {
                Metric::GreatCircle => [point[0], point[1]].map(f64::to_radians),
                Metric::Geo => [point[0], point[1]].map(geo_radians),
                _ => continue,
            };
            *point = [latitude.cos() * longitude.cos(), latitude.cos() * longitude.sin(), latitude.sin()];
        }
        Self(Source::Points(metric, points))
    }

    /// `count` cities with a symmetric matrix of distances, row by row.
    pub fn with_matrix(count: usize, distances: Vec<f64>) -> Self {
        Self(Source::Matrix(count, distances))
    }

    /// How many cities there are.
    pub fn count(&self) -> usize {
        match &self.0 {
            Source::Points(_, points) => points.len(),
            Source::Matrix(count, _) => *count,
        }
    }

    /// Points of which the nearer in space are, roughly, the nearer by [`Cities::distance`].
    pub(crate) fn points(&self) -> Option<&[[f64; 3]]> {
        match &self.0 {
            Source::Points(_, points) => Some(points),
            Source::Matrix(..) => None,
        }
    }

    #[inline]
    pub(crate) fn distance(&self, from: u32, to: u32) -> f64 {
        let (from, to) = (from as usize, to as usize);
        match &self.0 {
            Source::Points(metric, points) => metric.distance(points[from], points[to]),
            Source::Matrix(count, distances) => distances[from * count + to],
        }
    }

    /// The length of the round trip in this order.
    pub fn length(&self, order: &[usize]) -> f64 {
        let legs = order.iter().zip(order.iter().cycle().skip(1)).filter(|(from, to)| from != to);
        legs.fold(0.0, |length, (&from, &to)| length + self.distance(from as u32, to as u32))
    }

    /// One city for each different point, and for each of those all the cities that are there.
    pub(crate) fn distinct(&self) -> (Self, Vec<Vec<usize>>) {
        let Source::Points(metric, points) = &self.0 else {
            return (self.clone(), (0..self.count()).map(|city| vec![city]).collect());
        };
        let mut sorted: Vec<usize> = (0..points.len()).collect();
        sorted.sort_by(|&a, &b| points[a].partial_cmp(&points[b]).expect("coordinates are finite"));
        let residents: Vec<Vec<usize>> =
            sorted.chunk_by(|&a, &b| points[a] == points[b]).map(<[usize]>::to_vec).collect();
        (Self(Source::Points(*metric, residents.iter().map(|cities| points[cities[0]]).collect())), residents)
    }
}

impl Metric {
    #[inline]
    fn distance(self, from: [f64; 3], to: [f64; 3]) -> f64 {
        let [x, y, z] = [0, 1, 2].map(|axis| (from[axis] - to[axis]).abs());
        let square = x * x + y * y + z * z;
        let angle = || 2.0 * (0.5 * square.sqrt()).min(1.0).asin();
        match self {
            Metric::Euclidean => square.sqrt(),
            Metric::GreatCircle => EARTH * angle(),
            Metric::Rounded => floor(square.sqrt() + 0.5),
            Metric::Ceiling => ceiling(square.sqrt()),
            Metric::Manhattan => floor(x + y + z + 0.5),
            Metric::Maximum => floor(x.max(y).max(z) + 0.5),
            Metric::Att => ceiling((square / 10.0).sqrt()),
            Metric::Geo => floor(6378.388 * angle() + 1.0),
        }
    }
}

/// Of a number that is not negative. On baseline x86-64, `f64::floor` is a call.
#[inline]
fn floor(value: f64) -> f64 {
    if value < 1e18 { value as i64 as f64 } else { value }
}

#[inline]
fn ceiling(value: f64) -> f64 {
    floor(value) + f64::from(floor(value) < value)
}

/// TSPLIB writes 48 degrees and 30 minutes as 48.30.
pub(crate) fn geo_degrees(value: f64) -> f64 {
    value.trunc() + 5.0 * value.fract() / 3.0
}

#[expect(clippy::approx_constant, reason = "TSPLIB defines its distances with this value")]
fn geo_radians(value: f64) -> f64 {
    3.141592 * geo_degrees(value) / 180.0
}
