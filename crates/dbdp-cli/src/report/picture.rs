//! Pictures of functions of two variables, as inline PNG.

use base64::prelude::*;

use super::html::Html;

/// The colours of the lowest, the middle and the highest value.
const STOPS: [[u8; 3]; 3] = [[33, 102, 172], [247, 247, 247], [178, 24, 43]];

/// The values that the colours span, which pictures share so that they can be compared.
pub struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    /// White is 0 if the values have both signs.
    pub fn of<'a>(values: impl Iterator<Item = &'a f64>) -> Self {
        let (low, high) =
            values.fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
        if low * high <= 0.0 {
            Self { low: low.min(-high), high: high.max(-low) }
        } else {
            Self { low, high }
        }
    }

    fn colour(&self, value: f64) -> [u8; 3] {
        let position = 2.0 * (value - self.low) / (self.high - self.low).max(f64::MIN_POSITIVE) - 1.0;
        let end = STOPS[if position < 0.0 { 0 } else { 2 }];
        std::array::from_fn(|i| {
            (f64::from(STOPS[1][i]) + position.abs() * (f64::from(end[i]) - f64::from(STOPS[1][i]))) as u8
        })
    }

    pub fn legend(&self) -> Html {
        let stops = STOPS.map(|[r, g, b]| format!("rgb({r},{g},{b})")).join(",");
        let bar = Html::own(format!("<i style=\"background:linear-gradient(90deg,{stops})\"></i>"));
        let [low, high] = [self.low, self.high].map(|value| Html::text(crate::figures::short(value)));
        Html::from_iter([low, bar, high]).within("div class=scale")
    }

    /// An image with a column for each row of `width` values, which run upwards.
    fn image(&self, rows: &[f64], width: usize, attributes: &str) -> Html {
        let count = rows.len() / width;
        let pixels =
            (0..width).rev().flat_map(|j| (0..count).flat_map(move |i| self.colour(rows[i * width + j])));
        png(&pixels.collect::<Vec<_>>(), count, width).map_or_else(Html::text, |bytes| {
            let data = BASE64_STANDARD.encode(bytes);
            Html::own(format!("<img {attributes} src=\"data:image/png;base64,{data}\">"))
        })
    }

    /// A function on a rectangle that is `aspect` times as wide as high, with `height` values on its second axis.
    pub fn snapshot(&self, values: &[f64], height: usize, aspect: f64) -> Html {
        let aspect = aspect.clamp(0.25, 4.0);
        self.image(
            values,
            height,
            &format!("alt=\"A snapshot of the field\" style=\"aspect-ratio:{aspect:.3}\""),
        )
    }

    /// One row of `width` values for each time. Time runs to the right, and space upwards.
    /// `labels` are the top, middle and bottom of the side, and then the end of time.
    pub fn picture(&self, rows: &[f64], width: usize, labels: &[String; 4]) -> Html {
        let image = self.image(rows, width, "alt=\"The state over space and time\"");
        let axis = |labels: [&str; 3]| Html::from_iter(labels.map(|label| Html::text(label).within("span")));
        let [top, name, bottom, end] = labels;
        let parts = [
            axis([top, name, bottom]).within("div class=side"),
            image,
            axis(["0", "t", end]).within("div class=foot"),
        ];
        Html::from_iter(parts).within("div class=picture")
    }
}

fn png(pixels: &[u8], width: usize, height: usize) -> Result<Vec<u8>, png::EncodingError> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fastest);
    encoder.write_header()?.write_image_data(pixels)?;
    Ok(bytes)
}
