// Works in a trait's method, under a generic function.
mod shop {
    pub trait Priced {
        fn price(&self) -> u64;
    }
    pub struct Cart(pub u64);

    #[inline(always)]
    fn step(value: u64) -> u64 {
        unsafe { std::ptr::read_volatile(&value).wrapping_mul(value) }
    }

    impl Priced for Cart {
        #[inline(never)]
        fn price(&self) -> u64 {
            let mut value = self.0;
            for _ in 0..100_000_000 {
                value = step(value);
            }
            value
        }
    }

    #[inline(never)]
    pub fn total<T: Priced>(item: &T) -> u64 {
        item.price() ^ 1
    }
}

fn main() {
    println!("{}", shop::total(&shop::Cart(std::env::args().count() as u64)));
}
