//! A study's errors on logarithmic axes.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

use super::interval::Band;
use super::study::Report;

pub fn draw(Report { study, right, wrong, .. }: &Report, path: &Path) -> Result<()> {
    let levels: Vec<_> = study.levels.iter().map(|&level| level as f64).collect();
    let last = levels.len() - 1;
    let (Band::Near(order, _) | Band::AtLeast(order)) = study.order;
    let guide = levels.iter().map(|n| 0.7 * right.errors[last].value * (levels[last] / n).powf(order));
    let curves: [(_, _, Vec<_>); 3] = [
        ("measured".to_owned(), BLUE, right.errors.iter().map(|error| error.value).collect()),
        (study.control.to_owned(), RED, wrong.errors.iter().map(|error| error.value).collect()),
        (format!("order {order}"), BLACK, guide.collect()),
    ];
    let sizes = || curves.iter().flat_map(|curve| &curve.2).copied().filter(|y| y.is_normal());
    let (low, high) =
        (sizes().reduce(f64::min).unwrap_or(1.0) / 2.0, sizes().reduce(f64::max).unwrap_or(1.0) * 2.0);

    let page = SVGBackend::new(path, (640, 480)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&page)
        .caption(&study.name, ("sans-serif", 22))
        .margin(16)
        .x_label_area_size(40)
        .y_label_area_size(64)
        .build_cartesian_2d(
            (levels[0] / 1.2..levels[last] * 1.2).log_scale().base(2.0),
            (low..high).log_scale(),
        )?;
    chart
        .configure_mesh()
        .x_desc(study.axes[0])
        .y_desc(study.axes[1])
        .x_label_formatter(&|x| format!("{x}"))
        .y_label_formatter(&|y| format!("{y:.0e}"))
        .draw()?;
    for (label, colour, values) in curves {
        let points = levels.iter().zip(values).map(|(&x, y)| (x, y.max(low)));
        chart
            .draw_series(LineSeries::new(points, colour.stroke_width(2)))?
            .label(label)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], colour));
    }
    chart.draw_series(levels.iter().zip(&right.errors).map(|(&x, error)| {
        let ends = [-error.radius, error.radius].map(|reach| (x, (error.value + reach).max(low)));
        PathElement::new(ends, BLUE.stroke_width(4))
    }))?;
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::LowerLeft)
        .background_style(WHITE)
        .draw()?;
    Ok(page.present()?)
}
