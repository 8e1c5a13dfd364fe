// A tool that edits one file, and a skill that gathers its facts with a command.

import { bundle, decode, encode, files, is, quote, run, skill, tool } from "./sdk/tenon.js";

const FILE = "CHANGELOG.md";
const HEADING = "## Unreleased";

tool(
  { name: "log_change", description: `Add a line to ${FILE}.`, kind: "edit", effects: ["read", "write"] },
  {
    kind: is.oneOf(["Added", "Changed", "Fixed", "Removed"]),
    text: is.string("What changed for the user, in one sentence."),
  },
  ({ kind, text }) => {
    const { bytes, revision } = files.read(FILE);
    const old = decode(bytes);
    const newline = old.includes("\r\n") ? "\r\n" : "\n";
    const lines = old.split(newline);
    const heading = lines.indexOf(HEADING);
    if (heading < 0) throw new Error(`${FILE} has no line "${HEADING}": add that first.`);
    lines.splice(heading + (lines[heading + 1] === "" ? 2 : 1), 0, `- ${kind}: ${text}`);
    // With the revision, an edit that the user has made meanwhile is not lost.
    files.apply([{ path: FILE, bytes: encode(lines.join(newline)), expected: { tag: "revision", val: revision } }]);
    return "Logged.";
  },
);

skill({ name: "changelog", description: "Log the commits since a tag", hint: "tag", effects: ["command"] }, (tag) => {
  if (!tag) return { reply: "Name the last release: /changelog v1.2.0" };
  const { exitCode, output } = run(`git log --oneline --end-of-options ${quote(`${tag}..HEAD`)}`);
  if (exitCode !== 0) throw new Error(output);
  return { prompt: `${decode(bundle.asset("notes.md"))}\n${output}` };
});
