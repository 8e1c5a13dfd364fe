//! Confinement on macOS: a Seatbelt profile, in which a later rule overrides an earlier one.

use super::{Access, Confinement};

const BASE: &str = include_str!("seatbelt.sb");
const NETWORK: &str = r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.SecurityServer" "com.apple.SystemConfiguration.configd" "com.apple.trustd.agent"))
"#;

/// What goes before a command to confine it. Paths are passed as parameters, so no name can add a rule.
pub(crate) fn prefix(confinement: &Confinement) -> Vec<String> {
    let mut profile = format!("{BASE}{}", if confinement.network { NETWORK } else { "" });
    let mut argv = vec!["/usr/bin/sandbox-exec".to_owned()];
    let reserved = confinement.reserved.iter().filter(|path| !path.ends_with(".git")).map(|path| (path, &Access::Read));
    for (index, (path, access)) in
        confinement.layers.iter().map(|(path, access)| (path, access)).chain(reserved).enumerate()
    {
        argv.push(format!("-DP{index}={}", path.display()));
        let (below, itself) = (format!("(subpath (param \"P{index}\"))"), format!("(literal (param \"P{index}\"))"));
        profile += &match access {
            Access::Hidden => format!("(deny file-read-data file-write* {below})\n"),
            Access::Read => format!("(allow file-read* file-read-data {below})\n(deny file-write* {below})\n"),
            Access::Write => {
                format!("(allow file-read* file-read-data file-write* {below})\n(deny file-write-unlink {itself})\n")
            }
        };
    }
    for (index, path) in confinement.pinned.iter().enumerate() {
        argv.push(format!("-DF{index}={}", path.display()));
        profile += &format!("(deny file-write-unlink (literal (param \"F{index}\")))\n");
    }
    argv.extend(["-p".into(), profile, "--".into()]);
    argv
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_out_of_the_profile_and_inner_layers_come_last() {
        let layers = vec![("/w\"))".into(), Access::Write), ("/w\"))/.env".into(), Access::Hidden)];
        let argv = prefix(&Confinement { layers, ..Confinement::default() });
        assert_eq!(argv[1..3], ["-DP0=/w\"))", "-DP1=/w\"))/.env"]);
        assert!(!argv[4].contains("/w") && !argv[4].contains("(remote ip)"));
        assert!(argv[4].ends_with("(deny file-read-data file-write* (subpath (param \"P1\")))\n"));
    }
}
