//! Markup that can be built only from text, so that a user's words never become tags.

use std::fmt::Display;

#[derive(Default)]
pub struct Html(String);

impl Html {
    pub fn text(text: impl Display) -> Self {
        Self(
            text.to_string()
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;")
                .replace('"', "&quot;"),
        )
    }

    /// Markup that this program wrote, with nothing of the user's in it.
    pub fn own(markup: impl Into<String>) -> Self {
        Self(markup.into())
    }

    /// This inside an element, whose tag may have attributes after its name.
    pub fn within(self, tag: &'static str) -> Self {
        Self(format!("<{tag}>{}</{}>\n", self.0, tag.split(' ').next().unwrap_or(tag)))
    }

    pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Self {
        let row = |cells: [String; N]| {
            Self::from_iter(cells.map(|cell| Self::text(cell).within("td"))).within("tr")
        };
        Self::from_iter(rows.into_iter().map(row)).within("table")
    }

    pub fn figure(self, caption: impl Display) -> Self {
        Self::from_iter([Self::text(caption).within("figcaption"), self]).within("figure")
    }

    /// These figures, side by side as far as there is room.
    pub fn row(self) -> Self {
        self.within("div class=row")
    }

    pub fn into_string(self) -> String {
        self.0
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}
