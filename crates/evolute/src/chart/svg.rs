//! A chart of dots, lines, bands and marks, drawn as SVG.

use minijinja::{HtmlEscape, Value};

use super::Axis;

/// The width of a letter, near enough to make room for labels.
const LETTER: f64 = 6.6;
/// Colours that differ also for the colour-blind, after Okabe and Ito.
const COLOURS: [&str; 7] = ["#1f77c4", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8a6bbe"];

/// How a series stands out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ink {
    /// One of the colours, from 0. They repeat after the seventh.
    Colour(usize),
    /// A guide is grey and dashed, for a line to compare with.
    Guide,
}

impl Ink {
    pub fn colour(self) -> &'static str {
        match self {
            Ink::Colour(index) => COLOURS[index % COLOURS.len()],
            Ink::Guide => "#8a9099",
        }
    }
}

/// A point with a tooltip. In a page it is `circle.mark`, and `data-mark` is its position among the marks.
pub(crate) struct Mark {
    pub point: (f64, f64),
    pub title: String,
    pub ink: Ink,
}

struct Series {
    points: Vec<(f64, f64)>,
    ink: Ink,
    style: Style,
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Dots,
    Line,
    /// These are thin lines, between which points that are not finite stand.
    Bars,
    /// This is the outline of a faint area.
    Area,
}

/// A chart. Points that are not finite are left out, and break a line.
#[must_use]
pub(crate) struct Chart {
    x: Axis,
    y: Axis,
    size: (f64, f64),
    equal_aspect: bool,
    /// This is the room on its left, unless its labels decide that.
    margin: Option<f64>,
    series: Vec<Series>,
    marks: Vec<Mark>,
}

impl Chart {
    pub fn new(x: Axis, y: Axis) -> Self {
        Self {
            x,
            y,
            size: (440.0, 300.0),
            equal_aspect: false,
            margin: None,
            series: Vec::new(),
            marks: Vec::new(),
        }
    }

    /// Sets the size in pixels at which its text is as large as a page's small text. A page scales it.
    pub fn size(self, width: u32, height: u32) -> Self {
        Self { size: (width.into(), height.into()), ..self }
    }

    /// Gives a unit the same length on both axes, as in a map.
    pub fn equal_aspect(self) -> Self {
        Self { equal_aspect: true, ..self }
    }

    /// Adds a dot for each point. The more there are, the smaller and fainter they get.
    pub fn dots(mut self, points: impl IntoIterator<Item = (f64, f64)>, ink: Ink) -> Self {
        self.series.push(Series { points: points.into_iter().collect(), ink, style: Style::Dots });
        self
    }

    pub fn line(mut self, points: impl IntoIterator<Item = (f64, f64)>, ink: Ink) -> Self {
        self.series.push(Series { points: points.into_iter().collect(), ink, style: Style::Line });
        self
    }

    /// Adds a line between each pair of points, such as an error bar.
    pub fn bars(mut self, bars: impl IntoIterator<Item = [(f64, f64); 2]>, ink: Ink) -> Self {
        let points: Vec<_> =
            bars.into_iter().flat_map(|[from, to]| [from, to, (f64::NAN, f64::NAN)]).collect();
        self.series.extend((!points.is_empty()).then_some(Series { points, ink, style: Style::Bars }));
        self
    }

    /// Tints the area between two lines.
    pub fn band(mut self, lower: Vec<(f64, f64)>, upper: Vec<(f64, f64)>, ink: Ink) -> Self {
        let is_finite = |(x, y): &(f64, f64)| x.is_finite() && y.is_finite();
        let points: Vec<_> = lower.into_iter().chain(upper.into_iter().rev()).filter(is_finite).collect();
        self.series.extend((!points.is_empty()).then_some(Series { points, ink, style: Style::Area }));
        self
    }

    /// Sets the room on its left, so that charts above each other line up.
    pub fn margin(self, margin: f64) -> Self {
        Self { margin: Some(margin), ..self }
    }

    pub fn marks(mut self, marks: impl IntoIterator<Item = Mark>) -> Self {
        self.marks.extend(marks);
        self
    }

    /// Returns the chart for a template. As text, it is also a whole SVG file.
    pub fn svg(&self) -> Value {
        let points = || {
            let series = self.series.iter().flat_map(|series| &series.points);
            series.chain(self.marks.iter().map(|mark| &mark.point))
        };
        let mut x = self.x.fit(points().map(|p| p.0));
        let mut y = self.y.fit(points().map(|p| p.1));
        let (width, height) = self.size;
        let top = 6.0;
        // A chart without a label below stands on another, which has it.
        let foot = if self.x.label.is_empty() { 22.0 } else { 40.0 };
        let tall = height - top - foot;
        let rows = (tall / 55.0).max(3.0);
        let left = self.margin.unwrap_or((24.0 + longest(&y.ticks(rows)).max(4.0 * LETTER)).round());
        let wide = width - left - 12.0;
        if self.equal_aspect {
            let unit = (x.width() / wide).max(y.width() / tall);
            x = x.widened(unit * wide);
            y = y.widened(unit * tall);
        }
        // Far outside the frame, coordinates would be long, and too large for a browser.
        let pixel = |&(a, b): &(f64, f64)| {
            let a = x.place(a);
            let b = 1.0 - y.place(b);
            (a.is_finite() && b.is_finite()).then(|| (wide * a.clamp(-9.0, 9.0), tall * b.clamp(-9.0, 9.0)))
        };

        let mut grid = String::new();
        let mut text = String::new();
        let room = (longest(&x.ticks(4.0)) * 1.5 + 12.0).max(70.0);
        for (value, label) in x.ticks((wide / room).max(2.0)) {
            let at = left + wide * x.place(value);
            let half = 0.5 * LETTER * label.chars().count() as f64;
            grid += &format!("M{at:.1} {top}v{tall}");
            text +=
                &format!(r#"<text x="{:.0}" y="{}">{label}</text>"#, at.min(width - half), top + tall + 16.0);
        }
        let across = shortened(&self.x.label, wide);
        let up = shortened(&self.y.label, height - 20.0);
        text += &format!(
            r#"<text x="{:.0}" y="{}">{across}</text><text transform="translate(12 {:.0})rotate(-90)">{up}</text>"#,
            left + 0.5 * wide,
            height - 5.0,
            0.5 * (height - foot) + 8.0
        );
        text += r#"<g text-anchor="end">"#;
        for (value, label) in y.ticks(rows) {
            let at = top + tall * (1.0 - y.place(value));
            grid += &format!("M{left} {at:.1}h{wide}");
            text += &format!(r#"<text x="{}" y="{:.0}">{label}</text>"#, left - 5.0, at + 4.0);
        }

        let mut drawn: String = self.series.iter().map(|series| series.path(pixel)).collect();
        for (index, Mark { point, title, ink }) in self.marks.iter().enumerate() {
            drawn.extend(pixel(point).map(|(a, b)| {
                format!(
                    r#"<circle class="mark" data-mark="{index}" cx="{a:.1}" cy="{b:.1}" r="4.5" fill="{}"><title>{}</title></circle>"#,
                    ink.colour(),
                    shortened(title, f64::INFINITY)
                )
            }));
        }
        Value::from_safe_string(format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" class="chart" viewBox="0 0 {width} {height}" role="img" aria-label="{up} against {across}" font-family="system-ui,sans-serif" font-size="12"><g fill="none" stroke="currentColor"><path d="{grid}" opacity=".1"/><path d="M{left} {top}v{tall}h{wide}" opacity=".45"/></g><g fill="currentColor" text-anchor="middle" opacity=".8">{text}</g></g><svg x="{left}" y="{top}" width="{wide}" height="{tall}" fill="none" stroke-linecap="round" stroke-linejoin="round">{drawn}</svg></svg>"#
        ))
    }
}

impl Series {
    fn path(&self, pixel: impl Fn(&(f64, f64)) -> Option<(f64, f64)>) -> String {
        let mut path = String::new();
        let colour = self.ink.colour();
        if self.style != Style::Dots {
            let mut last = None;
            for point in self.points.iter().map(pixel) {
                let step = if last.is_some() { ' ' } else { 'M' };
                last = point;
                path.extend(point.map(|(a, b)| format!("{step}{a:.1} {b:.1}")));
            }
            if self.style == Style::Area {
                return format!(r#"<path class="band" d="{path}" fill="{colour}" opacity=".2"/>"#);
            } else if self.style == Style::Bars {
                return format!(r#"<path class="bars" d="{path}" stroke="{colour}"/>"#);
            }
            let style = match (self.ink, self.points.len()) {
                (Ink::Guide, _) => r#"stroke-dasharray="4 4""#,
                (_, ..1001) => r#"stroke-width="2""#,
                _ => r#"stroke-width=".8""#,
            };
            return format!(r#"<path class="line" d="{path}" stroke="{colour}" {style}/>"#);
        }
        // A dot is a line of no length with round ends. Sorted and relative, it takes about 7 bytes.
        let whole = |(a, b): (f64, f64)| (a.round() as i32, b.round() as i32);
        let mut dots: Vec<(i32, i32)> = self.points.iter().filter_map(pixel).map(whole).collect();
        dots.sort_unstable();
        dots.dedup();
        for (from, to) in [(0, 0)].iter().chain(&dots).zip(&dots) {
            path += &format!("m{} {}h0", to.0 - from.0, to.1 - from.1);
        }
        let (size, opacity) = match self.points.len() {
            ..200 => (6.0, 0.75),
            200..600 => (4.0, 0.7),
            _ => (3.0, 0.7),
        };
        format!(
            r#"<path class="dots" d="{path}" stroke="{colour}" stroke-width="{size}" opacity="{opacity}"/>"#
        )
    }
}

fn longest(ticks: &[(f64, String)]) -> f64 {
    LETTER * ticks.iter().map(|(_, label)| label.chars().count()).max().unwrap_or(0) as f64
}

/// Returns a label as markup, cut short if it needs more than `room`.
fn shortened(label: &str, room: f64) -> String {
    let most = (room / LETTER) as usize;
    let mut text: String = label.chars().take(most).map(|c| if c.is_control() { ' ' } else { c }).collect();
    text.extend(label.chars().nth(most).map(|_| '…'));
    HtmlEscape(&text).to_string()
}
