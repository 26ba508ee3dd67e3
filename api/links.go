package api

// Link is what the IMEX daemon on one node says of its connection to another's.
type Link struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Status is spelt as the daemon spelt it.
	Status string `json:"status"`
}

// LinkConnected is the only status that proves a link.
const LinkConnected = "CONNECTED"

// GPUs is one reading of a node's GPUs.
type GPUs struct {
	GPUs []GPU `json:"gpus,omitempty"`
	// Unread quotes the output that was not understood, or says why there was none.
	Unread string `json:"unread,omitempty"`
}

// GPU is one GPU's place in the NVLink fabric.
type GPU struct {
	UUID         string `json:"uuid"`
	FabricState  string `json:"fabric_state,omitempty"`
	FabricStatus string `json:"fabric_status,omitempty"`
	Clique       string `json:"clique,omitempty"`
	// LinksUp is nil if the NVLinks were not read. LinksDown has the numbers of the inactive ones.
	LinksUp   *int  `json:"links_up,omitempty"`
	LinksDown []int `json:"links_down,omitempty"`
}
