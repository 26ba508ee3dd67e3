package inventory

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rejoin/rejoin/internal/textfile"
)

var errYAMLShape = errors.New(`must be a list of nodes, bare or under "nodes:", each like "- {node: NAME, bmc: ADDRESS}"`)

func (b *builder) readYAML(text string) error {
	root, err := textfile.YAML(text)
	if err != nil || root == nil {
		return err
	}
	items, err := nodeList(root)
	if err != nil {
		return err
	}
	for _, item := range items {
		if textfile.IsNull(item) {
			continue
		}
		r, err := b.yamlRow(item)
		if err != nil {
			return err
		}
		if err := b.add(r); err != nil {
			return err
		}
	}
	return nil
}

func nodeList(root *yaml.Node) ([]*yaml.Node, error) {
	if root.Kind == yaml.SequenceNode {
		return root.Content, nil
	}
	pairs, err := textfile.Pairs(root)
	if err != nil {
		return nil, errYAMLShape
	}
	var list *textfile.Pair
	for _, p := range pairs {
		if !strings.EqualFold(p.Key, "nodes") {
			continue
		}
		if list != nil {
			return nil, fmt.Errorf("line %d: nodes is already on line %d; join the two lists", p.Line, list.Line)
		}
		list = &p
	}
	if list == nil || (list.Value.Kind != yaml.SequenceNode && !textfile.IsNull(list.Value)) {
		return nil, errYAMLShape
	}
	return list.Value.Content, nil
}

// yamlRow reads one item of the list: a mapping, or a node's name alone.
func (b *builder) yamlRow(item *yaml.Node) (row, error) {
	if name := textfile.Target(item); name.Kind == yaml.ScalarNode {
		return row{item.Line, [columnCount]string{colNode: tidy(name.Value)}}, nil
	}
	pairs, err := flatten(item)
	if err != nil {
		return row{}, err
	}
	names, cells := make([]string, len(pairs)), make([]string, len(pairs))
	for i, p := range pairs {
		if names[i] = p.Key; !textfile.IsNull(p.Value) {
			cells[i] = p.Value.Value
		}
	}
	l, err := inventoryForm.layout(names)
	if err != nil {
		return row{}, fmt.Errorf(`line %d: %w, or start the next node with "- "`, item.Line, err)
	}
	for c := range columnCount {
		if l.has(c) && pairs[l[c]].Value.Kind != yaml.ScalarNode {
			return row{}, fmt.Errorf("line %d: %s takes one value; put it in quotes if it has brackets", pairs[l[c]].Line, c)
		}
	}
	b.note(l, names)
	return l.row(item.Line, cells), nil
}

// flatten lists an item's keys, reading Metal3's "bmc: {address: …}" as
// bmc_address.
func flatten(item *yaml.Node) ([]textfile.Pair, error) {
	pairs, err := textfile.Pairs(item)
	var flat []textfile.Pair
	nested := false
	for _, p := range pairs {
		if nested || p.Value.Kind != yaml.MappingNode || (bare(p.Key) != "bmc" && bare(p.Key) != "redfish") {
			flat = append(flat, p)
			continue
		}
		inner, err := textfile.Pairs(p.Value)
		if err != nil {
			return nil, err
		}
		for _, q := range inner {
			q.Key = p.Key + "_" + q.Key
			flat = append(flat, q)
		}
		nested = true
	}
	return flat, err
}
