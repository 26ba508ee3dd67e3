package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"github.com/rejoin/rejoin/internal/textfile"
)

const fileLimitMiB = 1

// A document is a config file whose keys and shapes have been checked. Viper
// could read the file itself, but would lose its line numbers, take 1.10 for
// 1.1 and let Settle overwrite settle.
type document struct {
	path     string
	settings []setting
	values   *viper.Viper
	lines    map[string]int // by key
}

func readDocument(file string, settings []setting) (*document, error) {
	d := &document{settings: settings, values: viper.New(), lines: map[string]int{}}
	if file == "" {
		return d, nil
	}
	if err := d.read(file); err != nil {
		return nil, fmt.Errorf("config %s: %w", file, err)
	}
	return d, nil
}

func (d *document) dir() string {
	if d.path == "" {
		return ""
	}
	return filepath.Dir(d.path)
}

func (d *document) read(file string) (err error) {
	if d.path, err = textfile.Resolve("", file); err != nil {
		return err
	}
	text, err := textfile.Read(d.path, fileLimitMiB)
	if err != nil {
		return err
	}
	root, err := textfile.YAML(text)
	if err != nil || root == nil {
		return err
	}
	if err := d.addSection("", root); err != nil {
		return err
	}
	if d.values.GetString("webhook.url") != "" && d.values.GetString("webhook.url_file") != "" {
		return fmt.Errorf("line %d: webhook has both url and url_file; keep one", d.lines["webhook.url"])
	}
	return nil
}

func (d *document) addSection(prefix string, section *yaml.Node) error {
	pairs, err := textfile.Pairs(section)
	if err != nil {
		return err
	}
	for _, p := range pairs {
		key := prefix + strings.ToLower(p.Key)
		if first, ok := d.lines[key]; ok {
			return fmt.Errorf("line %d: %s is already set on line %d; keep one", p.Line, key, first)
		}
		d.lines[key] = p.Line
		if !d.isSection(key) {
			if err := d.addSetting(key, p.Value); err != nil {
				return fmt.Errorf("line %d: %w", p.Line, err)
			}
		} else if !textfile.IsNull(p.Value) {
			if err := d.addSection(key+".", p.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *document) isSection(key string) bool {
	return slices.ContainsFunc(d.settings, func(s setting) bool { return strings.HasPrefix(s.key, key+".") })
}

func (d *document) addSetting(key string, n *yaml.Node) error {
	i := slices.IndexFunc(d.settings, func(s setting) bool { return s.key == key })
	switch {
	case i < 0:
		return d.unknown(key)
	case textfile.IsNull(n):
	case n.Kind == yaml.ScalarNode:
		if strings.IndexAny(n.Value, "“”‘’") == 0 {
			return fmt.Errorf("%s is in curly quotes; retype them as straight ones", key)
		}
		d.values.Set(key, n.Value)
	case d.settings[i].field.shape == single:
		return fmt.Errorf("%s takes one value, not a list or a section; put it in quotes if it has brackets", key)
	default:
		list, err := listOf(n, d.settings[i].field.shape)
		if err != nil {
			return fmt.Errorf("%s %w", key, err)
		}
		d.values.Set(key, list)
	}
	return nil
}

var errNotList = errors.New(`must be a list of strings, as in ["a", "b"]`)

func listOf(n *yaml.Node, s shape) ([]string, error) {
	if n.Kind == yaml.MappingNode && s == keyed {
		return assignments(n)
	}
	if n.Kind != yaml.SequenceNode {
		return nil, errNotList
	}
	list := []string{}
	for _, item := range n.Content {
		switch item = textfile.Target(item); {
		case item.Kind == yaml.ScalarNode:
			list = append(list, item.Value)
		case isBarePlaceholder(item):
			list = append(list, NodePlaceholder)
		default:
			return nil, errNotList
		}
	}
	return list, nil
}

// isBarePlaceholder recognises an unquoted {node}, which YAML takes for a mapping.
func isBarePlaceholder(n *yaml.Node) bool {
	return n.Kind == yaml.MappingNode && len(n.Content) == 2 && n.Content[0].Value == "node" && textfile.IsNull(n.Content[1])
}

// assignments reads marks written the way Kubernetes manifests write them.
func assignments(mapping *yaml.Node) ([]string, error) {
	pairs, err := textfile.Pairs(mapping)
	list := []string{}
	for _, p := range pairs {
		if p.Value.Kind != yaml.ScalarNode {
			return nil, errNotList
		}
		list = append(list, p.Key+"="+p.Value.Value)
	}
	return list, err
}

// keyPart cuts a key short where a missing space has glued its value to it.
var keyPart = regexp.MustCompile(`^[^\s:=]{0,64}`)

func (d *document) unknown(key string) error {
	key = keyPart.FindString(key)
	if leaf(key) == "password" {
		return fmt.Errorf("a password does not belong in this file; put it in the file that bmc.password_file names, or in %s", PasswordVariable)
	}
	if near := d.nearest(key); near != "" {
		return fmt.Errorf("unknown key %q; did you mean %q?", key, near)
	}
	return fmt.Errorf("unknown key %q; docs/configuration.md lists the keys", key)
}

// nearest finds the key or section that was misspelt, cut short, or indented
// under the wrong section.
func (d *document) nearest(key string) string {
	best, least := "", max(2, len(leaf(key))/3)+1
	for _, s := range d.settings {
		section, _, _ := strings.Cut(s.key, ".")
		for _, known := range []string{s.key, section} {
			distance := min(textfile.Distance(key, known), 1+textfile.Distance(leaf(key), leaf(known)))
			if len(leaf(key)) > 2 && strings.HasPrefix(known, key) {
				distance = min(distance, 2)
			}
			if distance < least {
				best, least = known, distance
			}
		}
	}
	return best
}

func leaf(key string) string { return key[strings.LastIndexByte(key, '.')+1:] }
