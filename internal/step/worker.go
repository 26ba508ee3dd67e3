package step

import "github.com/rejoin/rejoin/api"

// DescribeWorker names both the activity that tells a client what its worker
// has, and the workflow that runs it.
const DescribeWorker Activity[struct{}, Worker] = "DescribeWorker"

// Worker is a worker's site, less its secrets.
type Worker struct {
	// Cluster has no UID if the worker cannot reach it.
	Cluster  api.Cluster       `json:"cluster"`
	Settings map[string]string `json:"settings"`
	// Inventory is empty if the worker cannot read it.
	Inventory api.Packed[Row] `json:"inventory,omitempty"`
}

// Row is one node of an inventory, as two hosts can compare it.
type Row struct {
	Node string `json:"node"`
	Rack string `json:"rack,omitempty"`
	BMC  string `json:"bmc,omitempty"`
	// Rest is a checksum of the other columns, but for those that name a password.
	Rest string `json:"rest,omitempty"`
}
