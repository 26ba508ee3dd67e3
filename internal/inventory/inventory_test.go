package inventory

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/rejoin/rejoin/internal/textfile"
)

func load(t *testing.T, name, text string) (*Inventory, error) {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path)
}

func utf16(order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
	return encoded
}

const clean = "node,bmc,rack\nn1,10.0.0.1,ré\nn2,10.0.0.2,ré\n"

// spellings all mean the same as clean.
var spellings = map[string]string{
	"clean.csv":            clean,
	"bom.csv":              "\ufeff" + clean,
	"crlf.csv":             strings.ReplaceAll(clean, "\n", "\r\n"),
	"cr.csv":               strings.ReplaceAll(clean, "\n", "\r"),
	"excel-unicode.txt":    utf16(unicode.LittleEndian, unicode.UseBOM, strings.ReplaceAll(clean, ",", "\t")),
	"utf16be-no-bom.csv":   utf16(unicode.BigEndian, unicode.IgnoreBOM, clean),
	"windows-1252.csv":     strings.ReplaceAll(clean, "é", "\xe9"),
	"decomposed.csv":       strings.Replace(clean, "é", "e\u0301", 1),
	"rack-case.csv":        "node,bmc,rack\nn1,10.0.0.1,ré\nn2,10.0.0.2,RÉ",
	"semicolons.csv":       "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
	"title.csv":            "Nodes,,\nName,\"Hall 2,\n,,\n\n" + clean + ",,\n  \nTotal,2,\n",
	"comments.csv":         "# node,rack,bmc\n" + clean + "#n3,10.0.0.3,ré\n  # n4 is away, for now, at least, really\n",
	"commented-header.csv": "# " + clean,
	"fenced.csv":           "```csv\n" + clean + "```\n",
	"joined.csv":           "node,bmc,rack\nn1,10.0.0.1,ré\n\ufeffnode,bmc,rack\nn2,10.0.0.2,ré\n",
	"padded.csv":           "node , bmc , rack\n n1 , \"10.0.0.1\", \"ré\"  \nn2\u00a0,10.0.0.2\u200b,ré,,\n",
	"empty-tab-cell.tsv":   "node\tnote\tbmc\track\nn1\t\t10.0.0.1\tré\nn2\t\t10.0.0.2\tré\n",
	"notes.csv":            "note,node,bmc,rack\n\"two\nlines\",n1,10.0.0.1,ré\n19\" tray,n2,10.0.0.2,ré\n",
	"numbered.csv":         "#,node,bmc,rack\n#1,n1,10.0.0.1,ré\n#2,n2,10.0.0.2,ré\n",
	"netbox.csv":           "Name,Status,Rack,IP Address,OOB IP\nn1,Active,ré,10.9.0.1/24,10.0.0.1/24\nn2,Active,ré,10.9.0.2/24,10.0.0.2/24\n",
	"better-heading.csv":   "name,RACK,BMC IP (v4),Hostname\nTray 1,ré,10.0.0.1,n1\nTray 2,ré,10.0.0.2,n2\n",
	"bare.yaml":            "- {node: n1, bmc: 10.0.0.1, rack: ré, tags: [a]}\n- {Hostname: n2, bmc_ip: 10.0.0.2, rack: ré, serial: }\n",
	"merged.yml":           "base: &b {rack: ré, bmc: x}\nnodes:\n- {<<: *b, node: n1, bmc: 10.0.0.1}\n- {<<: *b, node: n2, bmc: 10.0.0.2}\n",
	"metal3-no-extension":  "# hall 2\n- {name: n1, rack: ré, bmc: {address: 'redfish://10.0.0.1'}}\n- {name: n2, rack: ré, bmc: {address: 10.0.0.2}}\n",
	"list.json":            `[{"node":"n1","bmc":"10.0.0.1","rack":"ré"},{"node":"n2","bmc":"10.0.0.2","rack":"ré"}]`,
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range spellings {
		t.Run(name, func(t *testing.T) {
			inv, err := load(t, name, text)
			require.NoError(t, err)
			var got []string
			for _, e := range inv.Entries() {
				got = append(got, fmt.Sprint(e.Node, " ", e.BMC, " ", e.Rack))
			}
			assert.Equal(t, []string{"n1 https://10.0.0.1 ré", "n2 https://10.0.0.2 ré"}, got)
			assert.Empty(t, inv.Warnings())
		})
	}
}

func TestEveryColumn(t *testing.T) {
	inv, err := parse("/site/nodes.csv", "Hall 2\n\nnode,bmc,rack,system,serial,username,password_file,password_env,fingerprint,nvlink\n"+
		"n1,h:8443,007,/redfish/v1/Systems/1,0042,root,secrets/n1,,sha256 Fingerprint="+strings.Repeat("AB:", 31)+"AB,\n"+
		"cpu1,,,,N/A,,,CPU_PASSWORD,,No\n")
	require.NoError(t, err)
	assert.Equal(t, []Entry{{
		Node: "n1", BMC: &url.URL{Scheme: "https", Host: "h:8443"}, Rack: "007", System: "1", Serial: "0042",
		Username: "root", PasswordFile: "/site/secrets/n1", Fingerprint: strings.Repeat("ab", 32), Line: 4,
	}, {
		Node: "cpu1", PasswordEnv: "CPU_PASSWORD", OutsideNVLink: true, Line: 5,
	}}, inv.Entries())
}

func TestNodeAloneIsEnough(t *testing.T) {
	for name, text := range map[string]string{
		"a.csv":  "node\nn1\nn2\n",
		"b.csv":  "Nodes\n\nnode\nn1\nn2\n",
		"c.csv":  "node;note\nn1;a,b\nn2;\n",
		"d.yaml": "nodes: [n1, n2]",
	} {
		inv, err := parse(name, text)
		require.NoError(t, err, name)
		require.Len(t, inv.Entries(), 2, name)
		assert.Equal(t, "n1", inv.Entries()[0].Node, name)
		assert.Nil(t, inv.Entries()[0].BMC, name)
	}
}

func TestIgnoredColumnsWarn(t *testing.T) {
	inv, err := parse("hardware.csv", "hostname,bmc_ip,bmc_username,bmc_password,mac,rakc\nn1,10.0.0.1,root,hunter2,aa,r1\n")
	require.NoError(t, err)
	assert.Equal(t, []string{
		"passwords in the inventory are ignored; use password_file or password_env",
		`column "rakc" is ignored; did you mean "rack"?`,
	}, inv.Warnings())
	assert.NotContains(t, fmt.Sprintf("%+v", inv), "hunter2")
}

func TestColumnsSayHowTheyWereRead(t *testing.T) {
	inv, err := parse("a.csv", "Node #,Hostname,Mgmt IP,Rack No.,\n1,n1,10.0.0.1,r1,\n1,n2,10.0.0.2,r2,\n")
	require.NoError(t, err)
	assert.Equal(t, []Entry{{Node: "n1", Rack: "r1", Line: 2}, {Node: "n2", Rack: "r2", Line: 3}}, inv.Entries())
	assert.Equal(t, []Column{{"Node #", ""}, {"Hostname", "node"}, {"Mgmt IP", ""}, {"Rack No.", "rack"}}, inv.Columns())
	assert.Equal(t, []string{`column "Mgmt IP" is ignored, since it may be the host's own address; if it is the BMC's, rename it "bmc"`}, inv.Warnings())

	inv, err = parse("a.csv", "Device,Hostname (no domain),BMC\nd1,n1,10.0.0.1\n")
	require.NoError(t, err)
	assert.Equal(t, "n1", inv.Entries()[0].Node)

	inv, err = parse("a.yaml", "- {'Node #': n1}\n- {'Node #': n2, tags: x}\n")
	require.NoError(t, err)
	assert.Equal(t, []Column{{"Node #", "node"}, {"tags", ""}}, inv.Columns())
}

func TestAddresses(t *testing.T) {
	for cell, want := range map[string]string{
		"BMC-1.Example.":             "https://bmc-1.example",
		"10-0-0-5:8443":              "https://10-0-0-5:8443",
		"HTTPS://h:443/":             "https://h",
		"http://h:443/redfish/v1/":   "http://h:443",
		"10.0.0.5/24":                "https://10.0.0.5",
		"FD00:0::5":                  "https://[fd00::5]",
		"fd00::5/64":                 "https://[fd00::5]",
		"[fd00::5]:8443":             "https://[fd00::5]:8443",
		"fe80::1%eth0":               "https://[fe80::1%25eth0]",
		"h/redfish/v1/Systems/1/":    "https://h 1",
		"redfish+http://h/redfish":   "http://h",
		"redfish-uefihttp://h":       "https://h",
		"ilo5-redfish+https://[::1]": "https://[::1]",
		"idrac-virtualmedia://h/redfish/v1/Systems/System.Embedded.1": "https://h System.Embedded.1",
	} {
		endpoint, system, err := parseAddress(cell)
		require.NoError(t, err, cell)
		assert.Equal(t, want, strings.TrimSpace(endpoint.String()+" "+system))
	}
	for _, cell := range []string{
		"10.0.0.256", "010.0.0.1", "10.0.0", "167772165", "0.0.0.0", "::", "10.0.0.5/33", "h:0", "h:65536", "h:https", "a b",
		"https://", "https:/h", "https://fd00::5", "ipmi://h", "idrac://h", "h/#/login", "h?x=1", "h/redfish/v1/Managers/1",
		"aa:bb:cc:dd:ee:ff",
	} {
		_, _, err := parseAddress(cell)
		assert.Error(t, err, cell)
	}
}

// refusals maps a file to what its error must say.
var refusals = []struct{ name, text, want string }{
	{"a.csv", "", "lists no nodes"},
	{"a.csv", "node,bmc\n", "lists no nodes"},
	{"a.csv", "n1,10.0.0.1,hunter2\n", "no header row"},
	{"a.csv", "PK\x03\x04", "save it as CSV"},
	{"a.csv", "node\nn1\x00", "not text"},
	{"a.csv", "node,bmc,BMC\n", "line 1: column bmc appears twice"},
	{"a.csv", "node,bmc\nn1,a\n\nN1.,b\n", "line 4: node N1 is already on line 2"},
	{"a.csv", "node,bmc\nn1,h\nn2,https://H:443/\n", "line 3: node n2 has the same BMC and system as line 2"},
	{"a.csv", "node,bmc,system\nn0,h,0\nn1,h,1\nn2,h/redfish/v1/Systems/1\n", "line 4: node n2 has the same BMC and system as line 3"},
	{"a.csv", "node,bmc,system\nn1,h,\nn2,h,2\n", "same BMC and system as line 2"},
	{"a.csv", "node,bmc,system\nn1,h,1\nn2,h,\n", "same BMC and system as line 2"},
	{"a.csv", "node,bmc,system\nn1,h/redfish/v1/Systems/1,2\n", "system differs"},
	{"a.csv", "node,bmc\nn1,https://root:hunter2@h\n", "line 2: bmc holds a user or a password"},
	{"a.csv", "node,bmc\nn1,https://root:hunter2\n", "bmc is not an address"},
	{"a.csv", "node,bmc\n,h\n", "node is empty"},
	{"a.csv", "node,bmc\nhunter2!,h\n", "not a node name"},
	{"a.csv", "node,bmc\n-n1,h\n", "not a node name"},
	{"a.csv", "node,bmc\nn1,h,hunter2\n", "line 2 has more cells than the header on line 1"},
	{"a.csv", "node,bmc,note\nn1,a,\"hunter2\nn2,b,\n", "line 2: a quoted cell"},
	{"a.csv", "node,rack\nn1,r\x1b[2J\n", "invisible character"},
	{"a.csv", "node,rack\nn1,#REF!\n", "spreadsheet error"},
	{"a.csv", "node,bmc\n#N/A,h\n", "line 2: node holds a spreadsheet error"},
	{"a.csv", "node,serial\nn1,1.83312E+12\n", "serial was rewritten"},
	{"a.csv", "node;serial\nn1;1.833.124.000.190\n", "serial was rewritten"},
	{"a.csv", "node,serial\nn1,1833124000190.0\n", "serial was rewritten"},
	{"a.csv", "hostname,bmc_ip\nn1,a\nbmc,node\nb,n2\n", "line 3 is a second header"},
	{"a.yaml", "- node:\u00a0n1\n  bmc: h\n", "line 1 has a no-break space"},
	{"a.csv", "node,username\nn1,root:hunter2\n", "user name alone"},
	{"a.csv", "node,password_env\nn1,hunter2!\n", "not the password itself"},
	{"a.csv", "node,password_env,password_file\nn1,A,b\n", "keep one"},
	{"a.csv", "node,fingerprint\nn1,hunter2\n", "not a SHA-256 hash"},
	{"a.csv", "node,bmc,fingerprint\nn1,http://h," + strings.Repeat("a", 64), "use https"},
	{"a.csv", "node,nvlink\nn1,hunter2\n", "true, false or empty"},
	{"a.yaml", "n1: hunter2\n", "must be a list of nodes"},
	{"a.yaml", "- node: n1\n- node: n1\n", "line 2: node n1 is already on line 1"},
	{"a.yaml", "- node: n1\n  node: n2\n", "node appears twice"},
	{"a.yaml", "nodes: [n1]\nnodes: [n2]\n", "join the two lists"},
	{"a.yaml", "- node: n1\n  bmc: [fd00::5]\n", "line 2: bmc takes one value"},
	{"a.yaml", "- node: n1\n\tbmc: h\n", "line 2 is indented with a tab"},
	{"a.yaml", "- node: n1\n  password: *hunter2\n", "put it in quotes"},
	{"a.yaml", "- &a {<<: *a}\n", "merges itself"},
}

func TestErrorsNameTheCauseAndNoPassword(t *testing.T) {
	for _, r := range refusals {
		_, err := load(t, r.name, r.text)
		if assert.ErrorContains(t, err, r.want, r.text) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestFileLimits(t *testing.T) {
	path := filepath.Join(t.TempDir(), "huge.csv")
	_, err := Load(path)
	assert.ErrorIs(t, err, os.ErrNotExist)
	_, err = Load(filepath.Dir(path))
	assert.ErrorContains(t, err, "is a directory")

	require.NoError(t, os.WriteFile(path, []byte(clean), 0o600))
	require.NoError(t, os.Truncate(path, 16<<20+1))
	_, err = Load(path)
	assert.ErrorContains(t, err, "limit of 16 MiB")
}

func TestLookup(t *testing.T) {
	inv, err := parse("a.csv", "node\nUpper\nshort\nlong.a.example\ntwin.a.example\ntwin.b.example\nboth\nboth.a.example\n10.0.0.1\n")
	require.NoError(t, err)
	for query, want := range map[string]string{
		"upper":           "Upper",
		"short.a.example": "short",
		"LONG":            "long.a.example",
		"twin.b.example":  "twin.b.example",
		"both":            "both",
		"long.b.example":  "",
		"twin":            "",
		"both.b.example":  "",
		"10":              "",
		"":                "",
	} {
		e, ok := inv.Lookup(query)
		assert.Equal(t, want, e.Node, query)
		assert.Equal(t, want != "", ok, query)
	}
}

func fleet(nodes int) string {
	var text strings.Builder
	text.WriteString("node,bmc,rack\n")
	for i := range nodes {
		fmt.Fprintf(&text, "n%d.example,10.%d.%d.%d,r%d\n", i, i>>16, i>>8&255, i&255, i/18)
	}
	return text.String()
}

func TestTenThousandNodes(t *testing.T) {
	inv, err := parse("a.csv", fleet(10_000))
	require.NoError(t, err)
	for i := range 10_000 {
		e, _ := inv.Lookup(fmt.Sprint("n", i))
		require.Equal(t, i+2, e.Line)
	}
}

func BenchmarkParse(b *testing.B) {
	for _, nodes := range []int{1_000, 10_000, 100_000} {
		text := fleet(nodes)
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			for b.Loop() {
				_, err := parse("a.csv", text)
				require.NoError(b, err)
			}
		})
	}
}

// Whatever is accepted can be looked up, and its addresses are endpoints that
// read back as themselves.
func FuzzParse(f *testing.F) {
	for name, text := range spellings {
		f.Add(filepath.Ext(name), []byte(text))
	}
	for _, r := range refusals {
		f.Add(filepath.Ext(r.name), []byte(r.text))
	}
	f.Fuzz(func(t *testing.T, extension string, data []byte) {
		text, err := textfile.Decode(data)
		if err != nil {
			return
		}
		inv, err := parse("/inventory"+extension, text)
		if err != nil {
			require.NotContains(t, err.Error(), "\x1b")
			return
		}
		require.NotEmpty(t, inv.Entries())
		for _, e := range inv.Entries() {
			found, _ := inv.Lookup(e.Node)
			require.Equal(t, e, found)
			require.Positive(t, e.Line)
			if e.BMC != nil {
				again, _, err := parseAddress(e.BMC.String())
				require.NoError(t, err)
				require.Equal(t, &url.URL{Scheme: e.BMC.Scheme, Host: e.BMC.Host}, again)
			}
		}
	})
}
