package api

// The workflow types that a worker serves.
const (
	CertifyNodeWorkflow = "CertifyNode"
	RebootNodeWorkflow  = "RebootNode"
	PlanNodeWorkflow    = "PlanNode"
)

// ProgressQuery is the query that returns a run's report so far.
const ProgressQuery = "progress"

// The search attributes that a run sets where its namespace has them.
const (
	NodeAttribute    = "RejoinNode"
	RackAttribute    = "RejoinRack"
	VerdictAttribute = "RejoinVerdict"
	// NodesAttribute is a list of keywords: the nodes of a maintenance window.
	NodesAttribute = "RejoinNodes"
)
