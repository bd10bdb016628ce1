use std::ptr::null;

// The context is six members, each as wide as a pointer.
#[link(name = "net", kind = "static")]
extern "C" {
    fn net_run_workspace_bytes(pool: *const u8, n: i64) -> usize;
    fn net_run(context: &[usize; 6], n: i64, x: *const f32, sum: &mut f32) -> i32;
}

fn main() {
    let mut workspace = vec![0u8; unsafe { net_run_workspace_bytes(null(), 3) }];
    let context = [workspace.as_mut_ptr() as usize, workspace.len(), 0, 0, 0, 0];
    let mut sum = 0.0;
    assert_eq!(unsafe { net_run(&context, 3, [1.0, 2.0, 3.0].as_ptr(), &mut sum) }, 0);
    println!("{sum}");
}
