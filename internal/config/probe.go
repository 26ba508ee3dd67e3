package config

import (
	"cmp"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/api/validate/content"
)

func nonRootUser(dst *int64) field {
	return field{single, shown(dst), func(v value) (err error) {
		if *dst, err = strconv.ParseInt(v.text, 10, 32); err != nil || *dst < 1 {
			return fmt.Errorf("%q is not the ID of a user other than root; write a number such as 65534, or leave it out", v.text)
		}
		return nil
	}}
}

// secretNames never quotes an item: somebody may have pasted the secret itself.
func secretNames(dst *[]string) field {
	names := words(dst)
	return field{names.shape, names.show, func(v value) error {
		err := names.store(v)
		for i, name := range *dst {
			if len(content.IsDNS1123Subdomain(name)) > 0 {
				err = cmp.Or(err, fmt.Errorf("item %d is not the name of a Secret; give the name alone, with no namespace", i+1))
			}
		}
		return err
	}}
}
