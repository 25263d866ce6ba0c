// Package benchlog turns the output of nccl-tests and rccl-tests, and NVIDIA's performance CSV, into samples.
//
// A run is what a log says about one start of a benchmark, and a row is its result for one size. A run that can be
// used becomes a sample.Launch, and its rows become the samples. A Reader gets there in these steps:
//
//  1. It finds the files of a Source (reader.go), and tells each one's format from its first bytes (file.go).
//  2. A parser (text.go, json.go, records.go) writes down what the log says in a loggedRun (run.go).
//  3. The run's setup is worked out (setup.go). A run is refused if it cannot give a rule (check.go), or if its nodes
//     and ranks are in doubt (shape.go, bandwidth.go).
//  4. Each row is labelled with the candidate that it timed (labeller.go). The variables that did not force that
//     candidate complete the setup (settings.go).
//  5. Unless the run is unlike the others of its setup (likeness.go) or a copy of one (copies.go), it goes to
//     Reader.Visit (launch.go).
//
// A CSV states the setup and the candidate in every row, so each of its rows becomes a launch directly (csv.go),
// unless it is a copy (csvcopies.go).
//
// The Reader's Inventory says where each label came from, and gives the reason for whatever was left out.
package benchlog
