package bmc

import (
	"regexp"
	"slices"
	"strings"
)

// serials lists the numbers under which an asset database may know a system.
func (c *client) serials(system computerSystem, chassis link) ([]string, error) {
	switch {
	case strings.HasPrefix(system.Manufacturer, "Dell"):
		// The service tag. Other makers put a model number there.
		return []string{system.SerialNumber, system.SKU}, nil
	case normalSerial(system.SerialNumber) == "" && chassis.Path != "":
		return c.traySerials(system, chassis)
	}
	return []string{system.SerialNumber}, nil
}

var trayModel = regexp.MustCompile(`^GB\d+ NVL$`)

// traySerials reads a GB200 tray's serial number, which is not on its system
// but among the assemblies of Chassis_0.
func (c *client) traySerials(system computerSystem, collection link) ([]string, error) {
	var chassis struct {
		Assembly link
		Links    struct{ ComputerSystems []link }
	}
	_, err := c.find(strings.TrimSuffix(collection.Path, "/")+"/Chassis_0", &chassis)
	if err != nil || chassis.Assembly.Path == "" || !slices.Contains(chassis.Links.ComputerSystems, system.link) {
		return nil, err
	}
	var assembly struct {
		Assemblies []struct{ Model, SerialNumber string }
	}
	_, err = c.find(chassis.Assembly.Path, &assembly)
	var serials []string
	for _, part := range assembly.Assemblies {
		if trayModel.MatchString(strings.TrimSpace(part.Model)) {
			serials = append(serials, part.SerialNumber)
		}
	}
	return serials, err
}

var unsetSerials = []string{
	"NA", "N/A", "NONE", "UNKNOWN", "NOT SPECIFIED", "DEFAULT STRING", "TO BE FILLED BY O.E.M.", "0123456789", "123456789",
}

func normalSerial(serial string) string {
	if serial = strings.ToUpper(strings.TrimSpace(serial)); strings.Trim(serial, "0") != "" && !slices.Contains(unsetSerials, serial) {
		return serial
	}
	return ""
}
