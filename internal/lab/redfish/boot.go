package redfish

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// Code is a POST code.
type Code string

// The landmarks of a boot, in their order.
const (
	EarlyFirmware  Code = "0x01000000000001c040"
	FirstCPU       Code = "0x01000000020001c100"
	SecondCPU      Code = "0x010000000a0001c100"
	DriversStart   Code = "0x010000000110040300"
	PCIEnumeration Code = "0x010000000010010200"
	PCIResources   Code = "0x010000000110010200"
	ReadyToBoot    Code = "0x010000000110050300"
	HandedToKernel Code = "0x010000001910100300"
)

// states names the few codes that have a name. All others read as "OEM".
var states = map[Code]string{
	FirstCPU: "PrimaryProcessorInitializationStarted", SecondCPU: "SecondaryProcessorInitializationStarted",
	DriversStart: "SystemHardwareInitializationComplete", PCIResources: "PCIResourceConfigStarted", HandedToKernel: "OSRunning",
}

// realBoot is a GB300's, thinned out: each code, and its seconds after the reset.
var realBoot = []struct {
	code    Code
	seconds float64
}{
	{EarlyFirmware, 8}, {FirstCPU, 8.3}, {"0x01000000000002c05a", 8.7}, {SecondCPU, 11.9}, {"0x01000000090001c140", 24},
	{DriversStart, 73}, {"0x010000000000010200", 73.8}, {PCIEnumeration, 75}, {PCIEnumeration, 94}, {PCIEnumeration, 113},
	{PCIResources, 114}, {"0x010000000000010200", 118}, {"0x010000000000080200", 152}, {ReadyToBoot, 175}, {HandedToKernel, 180},
}

const codesPerCycle = 512

// Boot is one run of the host's firmware.
type Boot struct {
	Takes   time.Duration // until it hands over to the kernel
	StopsAt Code          // the last code that it sends; one that a healthy boot lacks comes in place of ReadyToBoot
	Cold    bool          // the host has been off, which begins a new cycle of codes
}

type post struct {
	code Code
	at   time.Time
}

// A cycle is the codes since the host was last off, those yet to come included.
type cycle []post

func (boot Boot) posts(began time.Time) (all cycle) {
	for _, step := range realBoot {
		at := began.Add(time.Duration(float64(boot.Takes) * step.seconds / realBoot[len(realBoot)-1].seconds))
		if step.code == ReadyToBoot && boot.StopsAt != HandedToKernel {
			step.code = cmp.Or(boot.StopsAt, step.code)
		}
		if all = append(all, post{step.code, at}); step.code == boot.StopsAt {
			break
		}
	}
	return all
}

// until is what has been sent by then. It is never changed in place.
func (c cycle) until(now time.Time) cycle {
	if next := slices.IndexFunc(c, func(p post) bool { return p.at.After(now) }); next >= 0 {
		c = c[:next]
	}
	return slices.Clip(c)
}

// firstCycle is the boot that every host is found in.
var firstCycle = Boot{Takes: 3 * time.Minute}.posts(time.Now().Add(-24 * time.Hour))

// Boot has the host's firmware start now. Until its first code the BMC reports
// the old boot's progress, unless the boot is cold.
func (b *BMC) Boot(boot Boot) {
	now := time.Now()
	b.locked(func() {
		sent := b.cycles[0].until(now)
		b.cycles = slices.Concat([]cycle{sent}, b.cycles[1:])
		if boot.Cold {
			b.cycles, sent = slices.Insert(b.cycles, 0, nil), nil
		}
		sent = append(sent, boot.posts(now)...)
		b.cycles[0] = sent[max(0, len(sent)-codesPerCycle):]
		b.logBoot(now)
	})
}

func (t testimony) bootProgress() object {
	sent := t.cycles[0].until(t.now)
	if t.StaleProgress {
		sent = firstCycle
	} else if len(sent) == 0 || t.power == "Off" {
		return object{"LastState": "None", "LastStateTime": "1970-01-01T00:00:00.000000+00:00"}
	}
	last := sent[len(sent)-1]
	if t.WrongClock {
		last.at = last.at.AddDate(0, 0, 3)
	}
	progress := object{"LastState": states[last.code], "LastStateTime": t.stamp(last.at)}
	if states[last.code] == "" {
		progress["LastState"], progress["OemLastState"] = "OEM", last.code
	}
	return progress
}

// postCodes lists the newest cycle first, each from its oldest code.
func (t testimony) postCodes(path string) []object {
	entries := []object{}
	for age, c := range t.cycles {
		count := strconv.Itoa(age + 1)
		for i, p := range c.until(t.now) {
			id, seconds := fmt.Sprintf("B%s-%d", count, i+1), fmt.Sprintf("%.4f", p.at.Sub(c[0].at).Seconds())
			entries = append(entries, object{
				"@odata.id": path + "/" + id, "Id": id, "Created": t.stamp(p.at), "Severity": "OK",
				"MessageId": "OpenBMC.0.2.BIOSPOSTCode", "MessageArgs": []string{count, seconds, string(p.code)},
				"Message": fmt.Sprintf("Boot Count: %s; Time Stamp Offset: %s seconds; POST Code: %s", count, seconds, p.code),
			})
		}
	}
	return entries
}
