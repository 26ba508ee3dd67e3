package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/rejoin/rejoin/internal/textfile"
)

const defaultFile = "rejoin.yaml"

// Load reads the configuration. An empty file means $REJOIN_CONFIG, else
// ./rejoin.yaml if it exists, else none. flags may be nil or lack any of
// kubeconfig, context, inventory, state-dir and temporal-address.
func Load(file string, flags *pflag.FlagSet) (*Config, error) {
	return loadBy(readDocument, chooseFile(file), flags)
}

// LoadUnwritten is [Load] for a file that need not exist yet. Config.File says where it belongs.
func LoadUnwritten(file string, flags *pflag.FlagSet) (*Config, error) {
	return loadBy(func(file string, settings []setting) (*document, error) {
		doc, err := readDocument(file, settings)
		if errors.Is(err, fs.ErrNotExist) {
			doc, _ = readDocument("", settings)
			doc.path, err = textfile.Resolve("", file)
		}
		return doc, err
	}, cmp.Or(chooseFile(file), defaultFile), flags)
}

func loadBy(read func(string, []setting) (*document, error), file string, flags *pflag.FlagSet) (*Config, error) {
	c := &Config{}
	settings := c.settings()
	doc, err := read(file, settings)
	if err != nil {
		return nil, err
	}
	src, err := layer(doc, flags, settings)
	if err != nil {
		return nil, err
	}
	for _, s := range settings {
		v := src.value(s)
		if v.chosen {
			choice, _ := src.origin(s)
			c.note(s.key, choice)
		}
		if outranked := s.key == "webhook.url" && c.choices["webhook.url_file"].Layer > c.choices[s.key].Layer; !v.empty() && !outranked {
			if err := s.field.store(v); err != nil {
				return nil, fmt.Errorf("%s: %w", v.origin, err)
			}
		}
	}
	c.File = doc.path
	c.BMC.Password = NewSecret(strings.TrimRight(os.Getenv(PasswordVariable), "\r\n"))
	if err := c.HostContract.checkComplete(); err != nil {
		return nil, err
	}
	return c, nil
}

func chooseFile(file string) string {
	if file = cmp.Or(file, os.Getenv("REJOIN_CONFIG")); file != "" {
		return file
	}
	// Lstat, so that a dangling link is an error and not a silent default.
	if _, err := os.Lstat(defaultFile); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return defaultFile
}

// A value is a setting as the user typed it.
type value struct {
	text   string
	list   []string // in place of text, where the file holds a list
	origin string   // the flag, variable or line, for errors
	dir    string   // where a relative path starts; empty for the working directory
	chosen bool     // not a default
}

func (v value) empty() bool { return v.text == "" && len(v.list) == 0 }

// sources are the layers of configuration. Viper ranks them; the rest is
// kept to tell where a value came from.
type sources struct {
	viper *viper.Viper
	flags map[string]*pflag.Flag // those given, by key
	doc   *document
}

func layer(doc *document, flags *pflag.FlagSet, settings []setting) (*sources, error) {
	src := &sources{viper: viper.New(), flags: map[string]*pflag.Flag{}, doc: doc}
	errs := []error{src.viper.MergeConfigMap(doc.values.AllSettings())}
	for _, s := range settings {
		errs = append(errs, src.viper.BindEnv(s.key, s.variable()))
		if name, ok := temporalVariables[s.key]; ok {
			src.viper.SetDefault(s.key, os.Getenv(name))
		}
		if name, ok := flagNames[s.key]; ok && flags != nil && flags.Changed(name) {
			src.flags[s.key] = flags.Lookup(name)
			errs = append(errs, src.viper.BindPFlag(s.key, flags.Lookup(name)))
		}
	}
	return src, errors.Join(errs...)
}

// value returns what the highest layer says. An empty text asks for the
// default; an empty list does not.
func (src *sources) value(s setting) value {
	choice, dir := src.origin(s)
	v := value{origin: choice.Origin, dir: dir, chosen: true}
	if list, ok := src.viper.Get(s.key).([]string); ok {
		v.list = list
	} else if v.text = strings.TrimSpace(src.viper.GetString(s.key)); v.text == "" {
		return value{text: s.fallback, origin: "the default " + s.key, dir: src.doc.dir()}
	}
	return v
}

func (src *sources) origin(s setting) (_ Choice, dir string) {
	switch {
	case src.flags[s.key] != nil:
		return Choice{"--" + src.flags[s.key].Name, InFlag}, ""
	case os.Getenv(s.variable()) != "":
		return Choice{s.variable(), InVariable}, ""
	case src.doc.values.IsSet(s.key):
		return Choice{fmt.Sprintf("config %s: line %d: %s", src.doc.path, src.doc.lines[s.key], s.key), InFile}, src.doc.dir()
	default:
		return Choice{temporalVariables[s.key], InVariable}, ""
	}
}

func (h HostContract) checkComplete() error {
	var missing []string
	for _, part := range []struct{ key, value string }{
		{"profile", h.Profile},
		{"profile_version", h.ProfileVersion},
		{"contract_version", h.ContractVersion},
		{"artifact", h.Artifact},
		{"digest", h.Digest},
	} {
		if part.value == "" {
			missing = append(missing, part.key)
		}
	}
	if h.IsSet() && len(missing) > 0 {
		return fmt.Errorf("host_contract lacks %s; set all five keys or none", strings.Join(missing, ", "))
	}
	return nil
}
