//! A library in which one function is inlined into another.

#[inline(always)]
fn inner(call: extern "C" fn()) {
    call();
    std::hint::black_box(());
}

#[unsafe(no_mangle)]
extern "C" fn outer(call: extern "C" fn()) {
    inner(call);
}
