// Aggregates for which no register is left.

fn hide<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

#[no_mangle]
#[inline(never)]
pub fn by_address(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64, last: [u64; 4]) -> u64 {
    a + b + c + d + e + f + g + h + last[0] + last[3]
}

#[no_mangle]
#[inline(never)]
#[allow(improper_ctypes_definitions)]
pub extern "C" fn ignored(n: u64, _last: [u64; 4]) -> u64 {
    hide(n)
}

fn main() {
    let [a, b, c, d, e, f, g, h] = hide([1, 2, 3, 4, 5, 6, 7, 8]);

    hide(by_address(a, b, c, d, e, f, g, h, hide([11, 12, 13, 14])));
    hide(ignored(a, hide([11, 12, 13, 14])));
}
