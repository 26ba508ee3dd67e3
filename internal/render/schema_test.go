package render_test

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render"
)

func schema(t *testing.T, name string) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	s, err := compiler.Compile("../../docs/schema/" + name + ".json")
	require.NoError(t, err)
	return s
}

func validate(t *testing.T, s *jsonschema.Schema, document string) error {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(document))
	require.NoError(t, err)
	return s.Validate(value)
}

func TestReportsMeetTheirSchemas(t *testing.T) {
	report, campaign := schema(t, "report"), schema(t, "campaign")
	for _, format := range []render.Format{render.JSON, render.ISVCTL} {
		for name, r := range reports() {
			require.NoError(t, validate(t, report, printed(t, format, r)), name)
			require.NoError(t, validate(t, report, printed(t, format, checked(r))), name)
		}
		require.NoError(t, validate(t, campaign, printed(t, format, fleet(4))))
		require.NoError(t, validate(t, campaign, printed(t, format, underway(1))))
	}
}

func TestSchemaIsOpenToAdditionsAndShutToAFalsePass(t *testing.T) {
	report := schema(t, "report")
	edited := func(r api.Report, old, replacement string) error {
		document := printed(t, render.JSON, r)
		require.Contains(t, document, old)
		return validate(t, report, strings.Replace(document, old, replacement, 1))
	}
	failure := labelMissing("a")
	require.NoError(t, edited(failure, `"reason": "clique_label_not_republished"`, `"reason": "new", "new_key": 1`))
	require.NoError(t, edited(failure, `"code": "restarts"`, `"code": "new", "new_key": 1`))
	require.Error(t, edited(failure, `"success": false`, `"success": true`))
	require.Error(t, edited(failure, `"boot_id_changed": true,`, ``))
	require.Error(t, edited(passing("a"), `"domain_ready": true`, `"domain_ready": false`))
	require.NoError(t, edited(checked(passing("a")), `"name": "settled"`, `"name": "new"`))
	require.NoError(t, edited(checked(failure), `"status": "off"`, `"status": "new"`))
	require.Error(t, edited(checked(passing("a")), `"status": "off"`, `"status": "unproven"`))
}

func TestSchemasNameEveryField(t *testing.T) {
	requireDescribes(t, schema(t, "report"), reflect.TypeFor[api.Report](), "report")
	requireDescribes(t, schema(t, "campaign"), reflect.TypeFor[api.Campaign](), "campaign")
}

// requireDescribes compares the keys of typ and of s, at every depth. A key is
// required exactly if it is never omitted.
func requireDescribes(t *testing.T, s *jsonschema.Schema, typ reflect.Type, path string) {
	t.Helper()
	for s.Ref != nil {
		s = s.Ref
	}
	if typ.Kind() == reflect.Slice {
		require.NotNil(t, s.Items2020, "%s is a list", path)
		requireDescribes(t, s.Items2020, typ.Elem(), path+"[]")
	}
	if typ.Kind() != reflect.Struct || typ.Implements(reflect.TypeFor[json.Marshaler]()) {
		return
	}
	var keys []string
	for _, field := range reflect.VisibleFields(typ) {
		if field.Anonymous {
			continue
		}
		key, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
		require.NotNil(t, s.Properties[key], "add %s.%s to docs/schema", path, key)
		require.Equal(t, options == "", slices.Contains(s.Required, key), "whether %s.%s is required", path, key)
		requireDescribes(t, s.Properties[key], field.Type, path+"."+key)
	}
	require.ElementsMatch(t, keys, slices.Collect(maps.Keys(s.Properties)), path)
}
