fn main() {
    #[cfg(feature = "binding")]
    napi_build::setup();

    let setting = |name| std::env::var(name).unwrap_or_default();
    match (&*setting("PROFILE"), &*setting("CARGO_CFG_TARGET_OS")) {
        ("release", "macos") => println!("cargo::rustc-link-arg-cdylib=-Wl,-S,-x"),
        ("release", "linux") => println!("cargo::rustc-link-arg-cdylib=-Wl,--strip-all"),
        _ => {}
    }
}
