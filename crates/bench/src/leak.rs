//! Values that last as long as the measuring process.

/// Lets tasks borrow `value` without a reference count, and keeps a failed row from hanging in a
/// pool's destructor.
pub fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
