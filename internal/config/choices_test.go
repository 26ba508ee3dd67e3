package config

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestValuesCanBeComparedBetweenHosts(t *testing.T) {
	isolate(t)
	const rest = "\nreboot_command: [./reboot, hunter2, '{node}']\nwebhook: {url: 'https://chat.example/hunter2'}\nbmc: {password_file: here}"
	one, other := load(t, "settle: 60s\nautomatic_managers: [a, b]"+rest), load(t, "settle: 1m\nautomatic_managers: [b, a]\nlog_level: debug"+rest)
	assert.Equal(t, one.Values(), other.Values())
	assert.NotContains(t, fmt.Sprint(one.Values()), "hunter2")
	assert.NotEqual(t, one.Values()["reboot_command"], load(t, "reboot_command: [./reboot, '{node}']").Values()["reboot_command"])
}

func TestChoiceSaysWhereAKeyWasSet(t *testing.T) {
	isolate(t)
	c := load(t, "context: a", "--inventory=b.csv")
	_, chosen := c.Choice("kubeconfig")
	assert.False(t, chosen)
	choice, _ := c.Choice("kubeconfig", "context")
	assert.Contains(t, choice.Origin, "line 1: context")
	choice, _ = c.Choice("context", "inventory")
	assert.Equal(t, Choice{"--inventory", InFlag}, choice)
}
