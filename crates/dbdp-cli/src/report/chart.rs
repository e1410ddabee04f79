//! Line charts, as inline SVG.

use std::error::Error;
use std::ops::Range;

use plotters::prelude::*;

use super::html::Html;
use crate::failure::Failure;

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115), RGBColor(204, 121, 167)];

/// Three times the size on the page, since plotters rounds to whole pixels.
const SIZE: (u32, u32) = (990, 690);

pub struct Line {
    /// Its name in the legend, if it has one.
    pub label: String,
    pub colour: usize,
    pub is_dashed: bool,
    pub points: Vec<(f64, f64)>,
}

impl Line {
    pub fn new(label: impl Into<String>, colour: usize, x: &[f64], y: impl IntoIterator<Item = f64>) -> Self {
        let points = x.iter().copied().zip(y).filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
        Self { label: label.into(), colour: colour % COLOURS.len(), is_dashed: false, points }
    }
}

pub fn chart(caption: impl std::fmt::Display, axis: &str, lines: &[Line]) -> Html {
    let key = |line: &Line| {
        let (RGBColor(r, g, b), mark) =
            if line.is_dashed { (BLACK, "- -") } else { (COLOURS[line.colour], "━") };
        [Html::own(format!("<b style=\"color:rgb({r},{g},{b})\">{mark}</b> ")), Html::text(&line.label)]
    };
    let keys = lines
        .iter()
        .filter(|line| !line.label.is_empty())
        .map(|line| Html::from_iter(key(line)).within("span"));
    let drawing = svg(axis, lines).map_or_else(Html::text, Html::own);
    Html::from_iter([drawing, Html::from_iter(keys).within("div class=legend")]).figure(caption)
}

/// An SVG file of values with their error bars, from points that are [x, value, error].
pub fn bars(axis: &str, mut points: Vec<[f64; 3]>) -> Result<String, Failure> {
    points.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let xs: Vec<_> = points.iter().map(|point| point[0]).collect();
    let bar = |&[x, value, error]: &[f64; 3]| Line::new("", 1, &[x, x], [value - error, value + error]);
    let lines = [Line::new("", 0, &xs, points.iter().map(|point| point[1]))]
        .into_iter()
        .chain(points.iter().map(bar));
    let svg = svg(axis, &Vec::from_iter(lines))
        .map_err(|error| Failure::Run(format!("cannot draw the plot: {error}")))?;
    Ok(svg.replacen("<svg ", "<svg style=\"background:#fff\" ", 1))
}

fn extent(values: impl Iterator<Item = f64>, margin: f64) -> Range<f64> {
    let (low, high) =
        values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
    let size = low.abs().max(high.abs());
    // Ticks cannot be placed on a range that is all rounding error.
    let pad = if high - low > 1e-7 * size + 1e-30 { margin * (high - low) } else { 1e-3 * size + 1e-3 };
    low - pad..high + pad
}

/// A tick's value, with as many digits as tell it from the next.
fn tick(value: f64, range: &Range<f64>) -> String {
    let rounded: f64 = format!("{value:.*}", (2.0 - (range.end - range.start).log10()).max(0.0) as usize)
        .parse()
        .unwrap_or(value);
    if rounded == 0.0 || (1e-3..1e6).contains(&rounded.abs()) {
        format!("{}", rounded + 0.0)
    } else {
        format!("{rounded:e}")
    }
}

fn svg(axis: &str, lines: &[Line]) -> Result<String, Box<dyn Error>> {
    let points = || lines.iter().flat_map(|line| &line.points);
    let (x, y) = (extent(points().map(|point| point.0), 0.0), extent(points().map(|point| point.1), 0.05));
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        builder.margin(20).margin_right(40).x_label_area_size(100).y_label_area_size(140);
        let mut chart = builder.build_cartesian_2d(x.clone(), y.clone())?;
        chart
            .configure_mesh()
            .x_labels(6)
            .y_labels(6)
            .max_light_lines(0)
            .x_label_formatter(&|value| tick(*value, &x))
            .y_label_formatter(&|value| tick(*value, &y))
            .label_style(("sans-serif", 42))
            .x_desc(axis)
            .draw()?;
        for Line { colour, is_dashed, points, .. } in lines {
            let points = points.iter().copied();
            if *is_dashed {
                chart.draw_series(DashedLineSeries::new(points, 14, 14, BLACK.stroke_width(4)))?;
            } else {
                chart.draw_series(LineSeries::new(points, COLOURS[*colour].stroke_width(5)))?;
            }
        }
    }
    Ok(svg)
}
