//! The way in from the kernel, for the helper and the probe. Neither has a C runtime, which would
//! tie it to the glibc that it was built with.

use core::arch::naked_asm;
use core::ffi::{CStr, c_char};

/// Passes on the stack pointer, which the kernel has aligned.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("xor ebp, ebp", "mov rdi, rsp", "call {}", sym enter);
    #[cfg(target_arch = "aarch64")]
    naked_asm!("mov x29, xzr", "mov x0, sp", "bl {}", sym enter);
}

/// # Safety
/// `stack` must be as the kernel leaves it: the number of arguments, and then a pointer to each.
unsafe extern "C" fn enter(stack: *const usize) -> ! {
    // SAFETY: the caller's promise.
    let pointers: &[*const c_char] =
        unsafe { core::slice::from_raw_parts(stack.add(1).cast(), *stack) };
    // SAFETY: each argument ends with a NUL, and lasts as long as the process.
    crate::main(pointers.iter().skip(1).map(|&argument| unsafe { CStr::from_ptr(argument) }))
}

/// A path that can panic would keep this, and the program would fail to link.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn this_program_must_have_no_path_that_panics() -> !;
    }
    this_program_must_have_no_path_that_panics()
}
