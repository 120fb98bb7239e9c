//! The image that `launch-order` filters, and the filter on the CPU.

use std::path::Path;
use std::str::FromStr;

use gpu_kernels::support::{Element, random_element};

use crate::base::error::{Error, Result};

/// The limits of a 2D texture.
const LONGEST_SIDE: u32 = 65_536;
const MOST_PIXELS: u64 = 1 << 28;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Size {
    pub width: u32,
    pub height: u32,
}

impl Size {
    fn checked(width: u32, height: u32) -> Result<Self, String> {
        let fits = |side| (1..=LONGEST_SIDE).contains(&side);
        if fits(width) && fits(height) && u64::from(width) * u64::from(height) <= MOST_PIXELS {
            Ok(Self { width, height })
        } else {
            Err(format!(
                "{width}×{height} is out of range: a side is 1 to {LONGEST_SIDE} pixels, and the whole at most {MOST_PIXELS}"
            ))
        }
    }

    pub fn pixels(self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (width, height) = text.split_once(['x', 'X', '×']).unwrap_or((text, text));
        let side = |text: &str| text.trim().parse().map_err(|_| "write a size such as 1920x1080".to_owned());
        Self::checked(side(width)?, side(height)?)
    }
}

/// Grey values from 0 to 1. The last column is repeated to make the width a multiple of four, which changes
/// no real pixel's result, as the filter repeats the border too.
pub(crate) struct Picture {
    pub size: Size,
    pub pixels: Vec<f32>,
}

impl Picture {
    fn of(size: Size, pixel: impl Fn(u32, u32) -> f32) -> Self {
        let padded = Size { width: size.width.next_multiple_of(4), ..size };
        let pixel = &pixel;
        let pixels =
            (0..size.height).flat_map(|y| (0..padded.width).map(move |x| pixel(x.min(size.width - 1), y)));
        Self { size: padded, pixels: pixels.collect() }
    }

    /// Noise over a gradient, so that a pixel from the wrong place gives a wrong result.
    pub fn generated(size: Size) -> Self {
        Self::of(size, |x, y| {
            let noise = f32::from_bits(random_element(Element::F32, y.into(), x as usize, 0.0, 0.5) as u32);
            noise + 0.5 * (x + y) as f32 / (size.width + size.height) as f32
        })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::in_file(path, format!("can't be read as a PNG or JPEG image: {cause}"))
        };
        let open = || {
            image::ImageReader::open(path)
                .and_then(|reader| reader.with_guessed_format())
                .map_err(|cause| unreadable(&cause))
        };
        let (width, height) = open()?.into_dimensions().map_err(|cause| unreadable(&cause))?;
        let size = Size::checked(width, height)
            .map_err(|problem| Error::in_file(path, format!("{problem}; scale it down")))?;
        let mut reader = open()?;
        reader.no_limits();
        let grey = reader.decode().map_err(|cause| unreadable(&cause))?.to_luma32f();
        Ok(Self::of(size, |x, y| grey[(x, y)].0[0]))
    }

    /// The top left corner, up to `most`.
    pub fn cropped(&self, most: Size) -> Self {
        let size = Size { width: self.size.width.min(most.width), height: self.size.height.min(most.height) };
        Self::of(size, |x, y| self.pixels[(y * self.size.width + x) as usize])
    }

    /// The 3×3 box filter, summed in double precision on one core.
    pub fn filtered(&self) -> Vec<f32> {
        let width = self.size.width as usize;
        let height = self.size.height as usize;
        let around = |at: usize, len: usize| [at.saturating_sub(1), at, (at + 1).min(len - 1)];
        let mut out = Vec::with_capacity(self.pixels.len());
        for y in 0..height {
            let rows = around(y, height).map(|y| &self.pixels[y * width..][..width]);
            let column = |x: usize| rows.iter().map(|row| f64::from(row[x])).sum::<f64>();
            out.extend((0..width).map(|x| (around(x, width).map(column).iter().sum::<f64>() / 9.0) as f32));
        }
        out
    }
}
