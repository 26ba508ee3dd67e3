package inventory

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Draft lists the nodes of some cliques as a person would, with tray 2 before
// tray 10. Each clique is a rack.
func Draft(cliques map[string][]string) (entries []Entry) {
	for clique, rack := range rackNames(cliques) {
		for _, node := range cliques[clique] {
			entries = append(entries, Entry{Node: node, Rack: rack})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(strings.Compare(padNumbers(a.Node), padNumbers(b.Node)), strings.Compare(a.Node, b.Node))
	})
	return entries
}

var (
	number   = regexp.MustCompile(`\d+`)
	rackWord = regexp.MustCompile(`(?:^|-)([a-z]+\d+)$`)
)

func padNumbers(name string) string {
	return number.ReplaceAllStringFunc(name, func(digits string) string { return fmt.Sprintf("%020s", digits) })
}

// rackNames calls the clique of gb200-r1-01 and gb200-r1-02 "r1". Where that
// would not tell it from another it is "gb200-r1", or else goes by its own ID.
func rackNames(cliques map[string][]string) map[string]string {
	candidates, claims := map[string][]string{}, map[string]int{}
	for clique, nodes := range cliques {
		stem := commonStem(nodes)
		names := []string{stem}
		if word := rackWord.FindStringSubmatch(stem); word != nil && word[1] != stem {
			names = []string{word[1], stem}
		}
		for _, name := range names {
			claims[name]++
		}
		candidates[clique] = names
	}
	racks := map[string]string{}
	for clique := range cliques {
		unique := slices.DeleteFunc(candidates[clique], func(name string) bool { return claims[name] > 1 })
		racks[clique] = cmp.Or(append(unique, clique)...)
	}
	return racks
}

// commonStem is the words that all the names start with, short of the last.
func commonStem(nodes []string) string {
	stem := shortName(nodes[0])
	for {
		stem = stem[:max(0, strings.LastIndexByte(stem, '-'))]
		if stem == "" || !slices.ContainsFunc(nodes, func(node string) bool { return !strings.HasPrefix(node, stem+"-") }) {
			return stem
		}
	}
}
