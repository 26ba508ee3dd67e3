package cli

import "strconv"

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (c exitCode) Error() string { return "exit status " + strconv.Itoa(int(c)) }
