package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render"
)

// aside prints to stderr what is not the command's result.
func (a *app) aside() render.Printer {
	return render.Printer{W: a.live, Format: render.Text, Color: colored(a.stderr)}
}

// canAsk refuses a destructive command that nobody is there to confirm. A
// harness leaves its own terminal on our stdin, but shows no question.
func (a *app) canAsk() error {
	if a.yes || isTerminal(a.stdin) && isTerminal(a.stderr) {
		return nil
	}
	return errors.New("there is no terminal to ask at, so nothing was changed\nhint: pass --yes to go ahead, or --dry-run for the plan alone")
}

// confirm asks a question whose default answer is no.
func (a *app) confirm(ctx context.Context, question string) error {
	if err := a.canAsk(); err != nil || a.yes {
		return err
	}
	fmt.Fprintf(a.stderr, "\n%s [y/N] ", render.Clean(question))
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(a.stderr)
	case said := <-answer:
		if said == "y" || said == "yes" {
			return nil
		}
	}
	return trouble{api.Finding{Reason: api.Cancelled, Message: "not confirmed, so nothing was changed"}}
}
