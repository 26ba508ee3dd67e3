// Package e2e tests the built rejoin binary against the lab. It has only tests.
//
// All tests share one control plane, and each has a rack, a driver
// installation and a state folder of its own. A test sees what a user would:
// arguments in; output and an exit code out. It then asks the lab what truly
// happened.
//
// REJOIN_BIN names a binary to test instead of building one. With -short the
// tests are skipped.
package e2e
