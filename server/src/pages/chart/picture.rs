//! A tiled result as an image, with the tiles' borders over it.

use askama::Template;
use base64::Engine;
use table::split::Tile;

use super::Across;
use crate::pages::address::{Address, Choice};
use crate::pages::words;
use crate::results;

/// Five stops of viridis, whose lightness rises evenly for every kind of colour vision.
const RAMP: [[u8; 3]; 5] = [
    [68, 1, 84],
    [59, 82, 139],
    [33, 145, 140],
    [94, 201, 98],
    [253, 231, 37],
];
const MISSING: u8 = 255;
const MAX_BORDERS: usize = 1024;
const MAX_VIEWS: usize = 6;

struct Border {
    x: Across,
    y: Across,
    width: Across,
    height: Across,
    rank: u32,
    labelled: bool,
    tip: String,
}

#[derive(Template)]
#[template(path = "parts/picture.html")]
pub struct Picture {
    source: String,
    ramp: String,
    width: u64,
    height: u64,
    title: String,
    caption: String,
    views: Vec<Choice>,
    /// The ends of the ramp.
    range: Option<[String; 2]>,
    borders: Vec<Border>,
}

/// A BMP with a palette, as a `data:` address. BMP needs no compressor, and every browser reads it.
fn bitmap(width: usize, shades: &[u8]) -> String {
    let stride = width.next_multiple_of(4);
    let height = shades.len() / width;
    let start = 14 + 40 + 4 * 256;
    let mut file = b"BM".to_vec();
    let planes_and_depth = 1 | 8 << 16;
    let header = [
        start + stride * height,
        0,
        start,
        40,
        width,
        height,
        planes_and_depth,
        0,
        0,
        0,
        0,
        256,
        0,
    ];
    file.extend(
        header
            .into_iter()
            .flat_map(|field| (field as u32).to_le_bytes()),
    );
    for shade in 0..MISSING {
        let at = f64::from(shade) / f64::from(MISSING) * (RAMP.len() - 1) as f64;
        let (low, high) = (RAMP[at as usize], RAMP[at as usize + 1]);
        let mix = |c: usize| {
            (f64::from(low[c]) * (1.0 - at.fract()) + f64::from(high[c]) * at.fract()) as u8
        };
        file.extend([mix(2), mix(1), mix(0), 0]);
    }
    file.extend([190, 190, 190, 0]);
    for row in shades.chunks(width).rev() {
        file.extend(row);
        file.resize(file.len() + stride - width, 0);
    }
    let encoded = base64::engine::general_purpose::STANDARD.encode(file);
    format!("data:image/bmp;base64,{encoded}")
}

pub fn shape(lengths: &[u64]) -> String {
    let lengths: Vec<String> = lengths
        .iter()
        .map(|&length| words::number(length))
        .collect();
    lengths.join(" × ")
}

impl Picture {
    /// `slices` is how many tiles there are.
    pub fn new(address: &Address, picture: &results::Picture, slices: u32) -> Self {
        let results::Picture {
            image,
            tiles,
            names,
            column,
        } = picture;
        let range = image.range();
        let shade = |value: &Option<f64>| match value.zip(range) {
            Some((value, (low, high))) if low < high => {
                (super::axis::fraction(value, low, high) * f64::from(MISSING - 1)).round() as u8
            }
            Some(_) => MISSING / 2,
            None => MISSING,
        };
        let shades: Vec<u8> = image.values.iter().map(shade).collect();
        let [down, across] = image.axes;
        let third = 3 - down - across;
        let in_plane = |(_, tile): &&(u32, Tile)| {
            let cuts =
                |plane| (tile.start[third]..tile.start[third] + tile.size[third]).contains(&plane);
            tile.elements() > 0 && image.plane.is_none_or(cuts)
        };
        let part = |length: u64, axis: usize| Across(length as f64 / image.shape[axis] as f64);
        let border = |(rank, tile): &(u32, Tile)| Border {
            x: part(tile.start[across], across),
            y: part(tile.start[down], down),
            width: part(tile.size[across], across),
            height: part(tile.size[down], down),
            rank: *rank,
            labelled: part(tile.size[across], across).0 > 0.15
                && part(tile.size[down], down).0 > 0.1,
            tip: format!("Rank {rank}\n{} from {:?}", shape(&tile.size), tile.start),
        };
        let mut caption = format!(
            "{} in {}",
            shape(&image.shape),
            words::counted(slices, "tile")
        );
        if let Some(plane) = image.plane {
            caption += &format!(", at index {plane} of axis {third}");
        }
        if image.step != [1, 1] {
            caption += &format!(", showing the first element of each {}", shape(&image.step));
        }
        let name = words::clipped(&names[*column], 80);
        match name.rsplit_once('.').filter(|_| names.len() > 1) {
            Some((_, "real")) => caption += ". The real part alone",
            Some((_, "imag")) => caption += ". The imaginary part alone",
            _ if names.len() > 1 => caption += &format!(". One of {} columns", names.len()),
            _ => {}
        }
        let view = |(at, name): (usize, &String)| Choice {
            label: words::clipped(name, 24),
            href: address.with(&[("column", &at.to_string())]),
            current: at == *column,
        };
        let views = names.iter().enumerate().map(view);
        // Thin arrays are stretched, so that neither side vanishes.
        let aspect = (image.shape[down] as f64 / image.shape[across] as f64).clamp(0.15, 3.0);
        let width = (460.0 / aspect).min(760.0);
        Self {
            source: bitmap(image.width as usize, &shades),
            ramp: bitmap(MISSING.into(), &Vec::from_iter(0..MISSING)),
            width: width as u64,
            height: (width * aspect) as u64,
            title: match names.len() {
                1 => "Image".into(),
                _ => format!("Image of {name}"),
            },
            caption,
            views: views
                .filter(|_| address.is_live() && names.len() <= MAX_VIEWS)
                .collect(),
            range: range
                .map(|(low, high)| [low, high].map(|end| words::real_among(end, high - low))),
            borders: tiles
                .iter()
                .filter(in_plane)
                .take(MAX_BORDERS)
                .map(border)
                .collect(),
        }
    }
}
