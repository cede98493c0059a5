//! Ops from Rust: rustc -O ops.rs -L FOLDER, where FOLDER holds libopscope.a.
use std::ffi::CString;
use std::marker::PhantomData;
use std::os::raw::c_char;

#[link(name = "opscope", kind = "static")]
extern "C" {
    fn opscope_register(name: *const c_char) -> u32;
    fn opscope_enter(id: u32) -> u64;
    fn opscope_leave(token: u64);
}

fn register(name: &str) -> u32 {
    let name = CString::new(name).expect("a name has no NUL");
    unsafe { opscope_register(name.as_ptr()) }
}

/// Leaves its op when dropped. The pointer keeps it from being sent to another thread.
struct Scope(u64, PhantomData<*const ()>);

fn enter(id: u32) -> Scope {
    Scope(unsafe { opscope_enter(id) }, PhantomData)
}

impl Drop for Scope {
    fn drop(&mut self) {
        unsafe { opscope_leave(self.0) }
    }
}

fn work(steps: u64) {
    let mut value = 0;
    for step in 0..steps {
        value = unsafe { std::ptr::read_volatile(&value) } * 3 % 1_000_003 + step;
    }
}

fn main() {
    let (parse, plan) = (register("parse"), register("plan"));
    for _ in 0..1000 {
        for (op, steps) in [(parse, 40_000), (plan, 120_000)] {
            let _scope = enter(op);
            work(steps);
        }
    }
}
