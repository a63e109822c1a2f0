// Generic functions, methods and closures, inlined and not. Each is called 20 times.
use std::ptr::{read_volatile, write_volatile};

#[inline(always)]
fn spin<T>() {
    let mut count = std::mem::size_of::<T>();
    while unsafe { read_volatile(&count) } < 400_000 {
        unsafe { write_volatile(&mut count, count + 1) };
    }
}

#[inline(never)]
fn sum<T>() {
    spin::<T>();
}

#[inline(never)]
fn größe() {
    spin::<[u8; 3]>();
}

#[inline(never)]
fn apply<F: Fn()>(work: F) {
    work();
}

struct Grid<T>(T);

impl<T> Grid<T> {
    #[inline(never)]
    fn scale<U>(&self) {
        spin::<(T, U, [u8; 100])>();
    }
}

trait Area {
    fn area(&self);

    #[inline(never)]
    fn twice(&self) {
        self.area();
        spin::<[u8; 5]>();
    }
}

impl<T> Area for Grid<T> {
    #[inline(never)]
    fn area(&self) {
        spin::<[T; 50]>();
    }
}

fn main() {
    for _ in 0..20 {
        sum::<u8>();
        sum::<Vec<String>>();
        sum::<fn(u8) -> u8>();
        größe();
        apply(|| spin::<[u8; 7]>());
        Grid(1u32).scale::<f32>();
        Grid(1u32).twice();
    }
}
