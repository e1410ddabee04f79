//! Matrix products on blocks, and the choice of vector instructions at run time.
//!
//! Matrices here are plain slices in row-major order. The functions panic on sizes that do not
//! agree: they are for the crates built on this one, which check their users' input first.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;

use crate::{LANES, Real, Row};

#[doc(hidden)]
pub use fearless_simd;

/// Compiles an expression for AVX-512, AVX2, NEON and the baseline, and runs the best version
/// that the processor has. Only inlined code gains, so mark what it calls `#[inline(always)]`.
#[macro_export]
macro_rules! vectorised {
    ($body:expr) => {
        $crate::kernel::fearless_simd::dispatch!($crate::kernel::fearless_simd::Level::new(), _simd => $body)
    };
}

/// The numbers of a block, row after row.
pub fn flat<T: Real>(block: &[Row<T>]) -> &[T] {
    const { assert!(size_of::<Row<T>>() == LANES * size_of::<T>()) };
    // SAFETY: `Row` is `repr(C)` around `[T; LANES]`, and the assertion rules out padding.
    unsafe { std::slice::from_raw_parts(block.as_ptr().cast(), block.len() * LANES) }
}

/// The numbers of a block, row after row, for writing.
pub fn flat_mut<T: Real>(block: &mut [Row<T>]) -> &mut [T] {
    const { assert!(size_of::<Row<T>>() == LANES * size_of::<T>()) };
    // SAFETY: as in `flat`, and the borrow is exclusive.
    unsafe { std::slice::from_raw_parts_mut(block.as_mut_ptr().cast(), block.len() * LANES) }
}

/// Zeros for a result that may be large and is about to be filled.
///
/// On Linux it asks for huge pages, as NumPy does: faulting in small ones can cost more than the
/// arithmetic that fills them.
pub fn large_zeros<T: Real>(count: usize) -> Vec<T> {
    let zeros = vec![T::ZERO; count];
    #[cfg(target_os = "linux")]
    {
        const HUGE: usize = 2 << 20;
        let bytes = zeros.as_ptr_range();
        let (first, end) = (bytes.start.addr().next_multiple_of(HUGE), bytes.end.addr() / HUGE * HUGE);
        if first < end {
            // SAFETY: the range lies within `zeros`, and this advice changes none of its bytes.
            unsafe {
                libc::madvise(bytes.start.with_addr(first) as *mut _, end - first, libc::MADV_HUGEPAGE)
            };
        }
    }
    zeros
}

/// Asks the processor to fetch the start of `numbers` into its cache while it does other work.
pub fn prefetch<T: Real>(numbers: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for line in numbers.chunks(64 / size_of::<T>()).take(256) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 processor has this instruction, and it reads and writes nothing.
        unsafe { _mm_prefetch(line.as_ptr().cast(), _MM_HINT_T1) };
    }
    let _ = numbers;
}

/// Rows to read, which may be the very ones that are being written.
#[derive(Clone, Copy)]
pub struct Source<'a, T> {
    rows: *const [Row<T>],
    borrow: PhantomData<&'a Row<T>>,
}

impl<'a, T: Real> Source<'a, T> {
    /// Rows that stay as they are.
    pub fn fixed(rows: &'a [Row<T>]) -> Self {
        Self { rows, borrow: PhantomData }
    }

    /// Rows that may change.
    pub fn changing(rows: &'a [Cell<Row<T>>]) -> Self {
        Self { rows: std::ptr::from_ref(rows) as *const [Row<T>], borrow: PhantomData }
    }

    /// The number of rows.
    pub fn width(self) -> usize {
        self.rows.len()
    }

    /// A copy of row `i`, or of the last if there are no more.
    #[inline(always)]
    pub fn row(self, i: usize) -> Row<T> {
        assert!(!self.rows.is_empty());
        // SAFETY: the index is in bounds, the rows are borrowed for 'a, and a `Cell` has the layout of
        // its content. No reference escapes, and no other thread can reach the cells.
        unsafe { self.rows.cast::<Row<T>>().add(i.min(self.width() - 1)).read() }
    }
}

/// A row-major matrix in a slice, or the transpose of one.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T> {
    data: &'a [T],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a, T: Real> View<'a, T> {
    /// The matrix with the given numbers of rows and columns.
    pub fn new(data: &'a [T], rows: usize, columns: usize) -> Self {
        assert_eq!(Some(data.len()), rows.checked_mul(columns));
        Self { data, shape: [rows, columns], strides: [columns, 1] }
    }

    /// A block, with one column for each sample.
    pub fn of(block: &'a [Row<T>]) -> Self {
        Self::new(flat(block), block.len(), LANES)
    }

    /// The transpose.
    pub fn t(self) -> Self {
        Self { shape: [self.shape[1], self.shape[0]], strides: [self.strides[1], self.strides[0]], ..self }
    }

    /// Sets `out` to this matrix times `right`.
    pub fn times(self, right: Self, out: &mut [T]) {
        self.multiply(right, out, false);
    }

    /// Adds this matrix times `right` to `out`.
    pub fn add_times(self, right: Self, out: &mut [T]) {
        self.multiply(right, out, true);
    }

    /// Sets `out` to this matrix times each sample of `block`.
    pub fn apply(self, block: &[Row<T>], out: &mut [Row<T>]) {
        self.times(View::of(block), flat_mut(out));
    }

    fn multiply(self, right: View<T>, out: &mut [T], add: bool) {
        let ([m, k], n) = (self.shape, right.shape[1]);
        assert!(k == right.shape[0] && Some(out.len()) == m.checked_mul(n));
        let [[lhs_rs, lhs_cs], [rhs_rs, rhs_cs]] =
            [self.strides, right.strides].map(|s| s.map(|s| s as isize));
        let (dst, lhs, rhs) = (out.as_mut_ptr(), self.data.as_ptr(), right.data.as_ptr());
        let (one, serial) = (T::ONE, gemm::Parallelism::None);
        // SAFETY: `new` checked each operand's length against its shape and the assertion checks
        // the output's, so every strided access is in bounds. `out` is borrowed exclusively.
        unsafe {
            gemm::gemm(
                m, n, k, dst, 1, n as isize, add, lhs, lhs_cs, lhs_rs, rhs, rhs_cs, rhs_rs, one, one, false,
                false, false, serial,
            );
        }
    }
}
