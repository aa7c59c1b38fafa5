//! A small picture of a 2-D or 3-D result, made of every nth element.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::element::Element;

/// The longest side, in pixels.
const SIDE: u64 = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ResultImage)]
pub struct Image {
    /// Of the whole array.
    pub shape: Vec<u64>,
    /// The array's axes that run down and across the picture.
    pub axes: [usize; 2],
    /// For three axes, the index along the third, which is the shortest.
    pub plane: Option<u64>,
    pub height: u64,
    pub width: u64,
    /// Pixel (y, x) is the element at (y × step\[0\], x × step\[1\]).
    pub step: [u64; 2],
    /// Row by row; null where the element is missing or no finite number.
    pub values: Vec<Option<f64>>,
}

impl Image {
    /// With no pixel known yet. `None` unless there are 2 or 3 axes, none of them empty.
    pub fn blank(shape: &[u64]) -> Option<Self> {
        let (axes, plane) = match *shape {
            _ if shape.contains(&0) => return None,
            [_, _] => ([0, 1], None),
            [a, b, c] if a <= b.min(c) => ([1, 2], Some(a / 2)),
            [_, b, c] if c <= b => ([0, 1], Some(c / 2)),
            [_, b, _] => ([0, 2], Some(b / 2)),
            _ => return None,
        };
        let step = axes.map(|axis| shape[axis].div_ceil(SIDE));
        let [height, width] = [0, 1].map(|side| shape[axes[side]].div_ceil(step[side]));
        let values = vec![None; (height * width) as usize];
        Some(Self {
            shape: shape.to_vec(),
            axes,
            plane,
            height,
            width,
            step,
            values,
        })
    }

    /// The index in C order of the element behind a pixel; it grows with the pixel's number.
    fn element(&self, pixel: u64) -> u64 {
        let mut place = [self.plane.unwrap_or(0); 3];
        place[self.axes[0]] = pixel / self.width * self.step[0];
        place[self.axes[1]] = pixel % self.width * self.step[1];
        self.shape
            .iter()
            .zip(place)
            .fold(0, |index, (length, at)| index * length + at)
    }

    /// The pixels whose elements are among `elements`.
    pub fn pixels(&self, elements: Range<u64>) -> Range<u64> {
        let first_from = |element: u64| {
            let (mut low, mut high) = (0, self.height * self.width);
            while low < high {
                let middle = low.midpoint(high);
                (low, high) = if self.element(middle) < element {
                    (middle + 1, high)
                } else {
                    (low, middle)
                };
            }
            low
        };
        first_from(elements.start)..first_from(elements.end)
    }

    /// One column's values at the pixels in `bytes`, whole elements of which the first has `index`.
    pub fn sample(
        &self,
        element: &Element,
        column: usize,
        index: u64,
        bytes: &[u8],
    ) -> Vec<Option<f64>> {
        let value = |pixel| {
            let at = (self.element(pixel) - index) as usize * element.extent;
            element
                .columns
                .get(column)?
                .value(&bytes[at..])
                .as_f64()
                .filter(|value| value.is_finite())
        };
        self.pixels(index..index + (bytes.len() / element.extent) as u64)
            .map(value)
            .collect()
    }

    /// Fills in what [`Self::sample`] gave for `index`.
    pub fn paint(&mut self, index: u64, values: &[Option<f64>]) {
        let first = self.pixels(index..index).start as usize;
        self.values[first..]
            .iter_mut()
            .zip(values)
            .for_each(|(pixel, value)| *pixel = *value);
    }

    /// The least and greatest value shown.
    pub fn range(&self) -> Option<(f64, f64)> {
        let values = self.values.iter().flatten().copied();
        values.clone().reduce(f64::min).zip(values.reduce(f64::max))
    }
}
