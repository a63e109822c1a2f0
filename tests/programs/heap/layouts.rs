// Allocates through Rust's default allocator, and says how much, as the programs in C do.
use std::alloc::{alloc, alloc_zeroed, dealloc, realloc, Layout};

static mut SINK: *mut u8 = std::ptr::null_mut();

#[no_mangle]
#[inline(never)]
pub unsafe fn with_layouts() {
    let layout = |size, alignment| Layout::from_size_align_unchecked(size, alignment);
    let used = |block| {
        std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), block);
        block
    };
    dealloc(used(alloc(layout(100, 8))), layout(100, 8));
    dealloc(used(alloc(layout(256, 256))), layout(256, 256));
    used(realloc(used(alloc_zeroed(layout(1000, 8))), layout(1000, 8), 5000));
}

fn main() {
    unsafe { with_layouts() };
    println!("with_layouts 6356 4 5000 1");
}
