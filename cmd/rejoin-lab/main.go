// Command rejoin-lab runs a simulated GB200 cluster on a real Kubernetes control plane.
package main

import (
	"os"

	"github.com/rejoin/rejoin/internal/lab/command"
)

func main() { os.Exit(command.Main(os.Args[1:], os.Stdout, os.Stderr)) }
