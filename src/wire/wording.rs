//! Says what is wrong with an argument in JavaScript's terms. serde has only its own words for that, and no codes.

/// `path` names the argument, or is `None` if the fault lies in the arguments as a whole.
pub fn explain(path: Option<String>, error: &serde_json::Error) -> String {
    let message = error.to_string();
    // The position is in JSON that the caller never saw.
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    if let Some(field) = message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`')) {
        let outer = path.map(|path| path + ".").unwrap_or_default();
        return format!("Invalid `{outer}{field}`: it is required.");
    }
    let cause = wrong_type(message).or_else(|| wrong_choice(message)).unwrap_or_else(|| message.into());
    path.map_or_else(|| format!("Invalid arguments: {cause}."), |path| format!("Invalid `{path}`: {cause}."))
}

fn wrong_type(message: &str) -> Option<String> {
    let (given, expected) = message.strip_prefix("invalid type: ")?.rsplit_once(", expected ")?;
    let given = match given.split(' ').next()? {
        "map" => "an object",
        "sequence" => "an array",
        "string" => "a string",
        "boolean" => "a boolean",
        "integer" | "floating" => "a number",
        _ => "null or undefined",
    };
    let expected = match expected {
        "a sequence" => "an array",
        "a boolean" => "true or false",
        "u8" | "u16" | "u32" | "u64" | "usize" | "i32" | "i64" => "a whole number",
        _ if expected == "a map" || expected.starts_with("struct ") => "an object",
        _ => expected,
    };
    Some(format!("expected {expected}, not {given}"))
}

fn wrong_choice(message: &str) -> Option<String> {
    // serde_json says this of an enum that is given anything but a string or an object.
    if message == "expected value" {
        return Some("expected a string that names one of its choices".into());
    }
    let (given, choices) = message.strip_prefix("unknown variant `")?.rsplit_once("`, expected ")?;
    let choices: Vec<_> = choices.split('`').skip(1).step_by(2).map(|choice| format!("{choice:?}")).collect();
    Some(format!("expected one of {}, not {given:?}", choices.join(", ")))
}
