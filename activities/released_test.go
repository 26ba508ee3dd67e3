package activities

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/site"
)

// signatures is a registry that keeps each activity's type.
type signatures struct {
	worker.ActivityRegistry
	byName map[string]reflect.Type
}

func (s signatures) RegisterActivityWithOptions(function any, options activity.RegisterOptions) {
	s.byName[options.Name] = reflect.TypeOf(function)
}

// keys lists the JSON of a type, as paths with the kind of each leaf.
func keys(path string, t reflect.Type) (all []string) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return keys(path, t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if f.Anonymous {
				all = append(all, keys(path, f.Type)...)
			} else if f.IsExported() {
				name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
				all = append(all, keys(path+"."+cmp.Or(name, f.Name), f.Type)...)
			}
		}
	}
	return append(all, path+" "+t.Kind().String())
}

func payloads(function reflect.Type) (all []string) {
	results := slices.Collect(function.Outs())[:function.NumOut()-1] // the last is the error
	for i, t := range slices.Concat(slices.Collect(function.Ins()), results) {
		all = append(all, keys(fmt.Sprint(i), t)...)
	}
	return all
}

func TestEveryReleasedActivityIsServedWithItsPayloads(t *testing.T) {
	served, released := signatures{byName: map[string]reflect.Type{}}, reflect.ValueOf(new(Activities))
	At(new(site.Site)).Register(t.Context(), served)

	require.Equal(t, 32, released.NumMethod())
	for method, bound := range released.Methods() {
		if now, ok := served.byName[method.Name]; assert.True(t, ok, "%s is no longer served", method.Name) {
			assert.Subset(t, payloads(now), payloads(bound.Type()), method.Name)
		}
	}
}

func TestReleasedMethodStillStopsARun(t *testing.T) {
	var got gate.Spec
	err := act(t.Context(), func(_ context.Context, spec gate.Spec) error {
		got = spec
		return finding.Stopf(api.DomainBusy, "", "busy")
	}, Run{ClusterUID: "c", SharedUUID: true})

	assert.Equal(t, gate.Spec{ClusterUID: "c", SharedUUID: true}, got)
	assert.Equal(t, []api.Finding{{Reason: api.DomainBusy, Message: "busy"}}, Findings(err))
}
