// Computes in a method of a generic type.
struct Counter<T>(T);

impl Counter<u64> {
    #[inline(never)]
    fn churn(&mut self) {
        for turn in 0..100_000_000 {
            unsafe { std::ptr::write_volatile(&mut self.0, turn) };
        }
    }
}

fn main() {
    let mut counter = Counter(0);
    counter.churn();
    println!("{}", counter.0);
}
