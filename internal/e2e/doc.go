// Package e2e tests the built rejoin binary against the lab. It has only tests.
//
// Most tests share one control plane, and each has a rack, a driver
// installation and a state folder of its own. A test sees what a user would:
// arguments in; output and an exit code out. It then asks the lab what truly
// happened.
//
// REJOIN_BIN names a binary to test instead of building one. With -short the
// tests are skipped.
//
// # Writing tests
//
// A scenario is a value in the lab's catalogue:
//
//	{
//		Name: "driver-pod-deleted", Summary: "the stuck plugin pod is deleted by hand",
//		Rack:       faulty(lab.Fault{Plugin: lab.CreateError, SurvivorsOnly: true}),
//		AfterReset: deleteWhenStuck(lab.PluginPod),
//		Want:       intervened.mentioning("deleted, by unknown"),
//	}
//
// play(t, named(t, "driver-pod-deleted")) runs it, and checks the verdict, each
// stage, every BMC's count of resets and the clean-up. A test that takes part
// in the run waits on state, and on time only to let some pass:
//
//	b := newBench(t, lab.RackSpec{})
//	boot := b.Target().Hold(lab.Booted) // the tray stays down until boot()
//	first := b.startCertify()
//	b.await(lab.PowerLost)
//	first.Kill()
//	boot()
//	b.assertOutcome(b.certify(), named(t, "healthy").Want)
//
// # What holds a change to a release
//
// A release's recordings lie in testdata/COMMIT, here and in package workflows.
// If a test of them goes red, the code is at fault: a recorded JSON value must
// stay as it is, though an object may gain fields. `make histories` plays each
// story of stories_*_test.go that it has no recording of, and overwrites nothing.
package e2e
