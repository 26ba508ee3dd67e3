package textfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML parses a text of one document, and returns nil if it holds none. The
// nodes keep each value as it was typed, so 007 and 1.10 stay what they are.
func YAML(text string) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explainSyntax(text, err)
		case len(doc.Content) == 0 || IsNull(doc.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document starts here; remove the --- and keep one", doc.Line)
		default:
			root = doc.Content[0]
		}
	}
}

// syntaxSlips are the usual causes of a syntax error, for which the parser's
// own message is no help.
var syntaxSlips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`(?m)^ *\t`), "is indented with a tab; YAML needs spaces"},
	{regexp.MustCompile(`(?m)(^ *|^ *-|:)\x{a0}`), "has a no-break space, as text from a web page does; retype it with plain spaces"},
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)\[[^"'\n]*[^\s,\[]\{node\}`), "has {node} inside an unquoted word; put the word in quotes"},
}

func explainSyntax(text string, err error) error {
	for _, slip := range syntaxSlips {
		if at := slip.pattern.FindStringIndex(text); at != nil {
			return fmt.Errorf("line %d %s", 1+strings.Count(text[:at[0]], "\n"), slip.advice)
		}
	}
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.Contains(message, "unknown anchor") { // the parser quotes the value
		message = "a value starts with * and names no anchor; put it in quotes"
	}
	return fmt.Errorf("is not valid YAML: %s", message)
}

// IsNull reports whether a value was left out.
func IsNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// Target follows an alias to the node that it names.
func Target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// Pair is one entry of a YAML mapping.
type Pair struct {
	Key   string
	Line  int
	Value *yaml.Node
}

// maxPairs bounds what aliases can multiply, and ends a merge of itself.
const maxPairs = 512

// Pairs lists a mapping in order, with aliases followed and "<<" merged. A
// key that was written twice is listed twice.
func Pairs(mapping *yaml.Node) ([]Pair, error) {
	var pairs []Pair
	written := map[string]bool{}
	budget := maxPairs
	for queue := []*yaml.Node{mapping}; len(queue) > 0; queue = queue[1:] {
		source, start := Target(queue[0]), len(pairs)
		if budget -= 1 + len(source.Content)/2; budget < 0 {
			return nil, fmt.Errorf("line %d: this mapping has too many keys, or merges itself", mapping.Line)
		}
		if source.Kind != yaml.MappingNode {
			return nil, fmt.Errorf("line %d: expected keys and values, as in \"key: value\"", source.Line)
		}
		for i := 0; i+1 < len(source.Content); i += 2 {
			switch key, value := source.Content[i], Target(source.Content[i+1]); {
			case key.Value == "<<" && value.Kind == yaml.SequenceNode:
				queue = append(queue, value.Content...)
			case key.Value == "<<":
				queue = append(queue, value)
			case !written[key.Value]:
				pairs = append(pairs, Pair{key.Value, key.Line, value})
			}
		}
		for _, p := range pairs[start:] {
			written[p.Key] = true
		}
	}
	return pairs, nil
}
