// Command rejoin certifies that a rebooted node rejoins its NVIDIA compute
// domain with no human help.
package main

import (
	"os"

	"github.com/rejoin/rejoin/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
