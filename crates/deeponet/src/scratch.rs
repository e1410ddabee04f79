//! What the fused kernels share.

use std::cell::RefCell;

use hilbert::{Block, Row};

thread_local! {
    static SCRATCH: RefCell<Block> = const { RefCell::new(Vec::new()) };
}

/// Runs `work` on blocks of these sizes, which hold whatever was last left in them.
pub(crate) fn with_scratch<const N: usize, R>(
    sizes: [usize; N],
    work: impl FnOnce([&mut [Row]; N]) -> R,
) -> R {
    SCRATCH.with_borrow_mut(|scratch| {
        scratch.resize(scratch.len().max(sizes.iter().sum()), Row::ZERO);
        let mut rest = &mut scratch[..];
        work(sizes.map(|size| rest.split_off_mut(..size).expect("the scratch holds every block")))
    })
}

/// Runs the statements for each lane `i`.
macro_rules! lanes {
    ($i:ident => $($body:tt)*) => {
        for $i in 0..hilbert::LANES {
            $($body)*
        }
    };
}
pub(crate) use lanes;

/// The inner product of two vectors, in each lane.
#[inline(always)]
pub(crate) fn inner_product(left: &[Row], right: &[Row]) -> Row {
    let mut sum = Row::<f32>::ZERO;
    for (a, b) in left.iter().zip(right) {
        lanes!(i => sum[i] = a[i].mul_add(b[i], sum[i]););
    }
    sum
}
