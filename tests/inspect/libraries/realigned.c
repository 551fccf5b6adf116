/* For a frame that is realigned and of no fixed size, GCC finds the caller by an expression. */

__attribute__((noinline)) static void call_with_frame_pointer(void (*call)(void), char *a, char *b) {
    call();
    __asm__ volatile("" : : "r"(a), "r"(b), "r"(__builtin_frame_address(0)) : "memory");
}

void outer(void (*call)(void)) {
    volatile int size = 100;
    _Alignas(256) char aligned[256];
    call_with_frame_pointer(call, aligned, __builtin_alloca(size));
    __asm__ volatile("" : : : "memory");
}
