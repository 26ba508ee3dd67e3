// Package step is the contract between the workflows and the activities: each
// activity's name, with the types of its input and its result.
//
// It lets the workflows, and so any client that replays them, do without the
// Kubernetes and Redfish libraries. Names and JSON keys are in released
// histories, and stay as they are even where the Go name has moved on.
package step

import (
	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/maintenance"
)

// Activity is the name of an activity that has a result.
type Activity[In, Out any] string

// Action is the name of one that has none.
type Action[In any] string

// The activities of a run on one node, in their order.
const (
	Preflight            Activity[Intent, NodePlan]      = "Preflight"
	LockClique           Action[gate.Spec]               = "LockClique"
	CheckDrained         Action[gate.Spec]               = "CheckDrained"
	CreateProbe          Action[gate.Spec]               = "CreateProbe"
	AwaitWorkload        Action[Forming]                 = "AwaitWorkload"
	CaptureBootID        Activity[Forming, judge.Ledger] = "CaptureBootID"
	WatchForIntervention Activity[Watch, judge.Ledger]   = "WatchForIntervention"
	Reboot               Activity[Order, Receipt]        = "Reboot"
	ConfirmReboot        Activity[Watch, judge.Ledger]   = "ConfirmReboot"
	ReadPowerState       Activity[gate.Spec, string]     = "ReadPowerState"
	AwaitNodeRegistered  Activity[Watch, judge.Ledger]   = "AwaitNodeRegistered"
	AwaitCliqueLabel     Activity[Watch, judge.Ledger]   = "AwaitCliqueLabel"
	AwaitDaemon          Activity[Watch, judge.Ledger]   = "AwaitDaemon"
	AwaitDomain          Activity[Watch, judge.Ledger]   = "AwaitDomain"
	Settle               Activity[Watch, judge.Ledger]   = "Settle"
	CleanUp              Activity[Departure, Remains]    = "CleanUp"
	SaveReport           Activity[api.Report, string]    = "SaveReport" // its result is the worker's host
)

// The activities of a campaign and of its racks.
const (
	PlanFleet    Activity[FleetIntent, FleetPlan]                   = "PlanFleet"
	PlanClique   Activity[CliqueIntent, CliquePlan]                 = "MusterClique"
	ReadReboot   Activity[Departure, campaign.Rebooted]             = "ReadFate"
	AwaitReturn  Activity[Return, campaign.Rebooted]                = "AwaitReturn"
	FindSick     Activity[gate.Spec, []campaign.Sick]               = "FindSick"
	Assess       Activity[api.CampaignResult, api.Packed[api.Tray]] = "Assess"
	AdoptTray    Activity[string, api.Report]                       = "AdoptTray"
	RecallRack   Activity[string, api.CampaignResult]               = "RecallRack"
	Notify       Activity[campaign.Notice, []api.Warning]           = "Notify"
	SaveCampaign Action[api.CampaignResult]                         = "SaveCampaign"

	AwaitClique = "AwaitClique" // takes a [CliqueIntent] and a deadline
	RelayOrders = "RelayOrders" // takes workflow IDs and [api.Orders]
)

// The keys of a workflow's memo that say who started it, and why. Unlike a
// request's fields, they trouble no worker that does not know them.
const (
	StartedByMemo = "started_by"
	NoteMemo      = "note"
)

// OrdersSignal carries a campaign's orders to a rack.
const OrdersSignal = "orders"

// The activities of a maintenance window, be it a run's or one of its own.
const (
	PlanWindow    Activity[api.WindowRequest, WindowPlan] = "PlanWindow"
	OpenWindow    Action[Marking]                         = "OpenWindow"
	AwaitNewNodes Activity[maintenance.Window, []string]  = "AwaitNewNodes"
	MarkNewNodes  Activity[Marking, []api.Warning]        = "MarkNewNodes"
	AwaitHealthy  Activity[Closing, Handback]             = "AwaitHealthy"
	CloseWindow   Action[maintenance.Window]              = "CloseWindow"
)
