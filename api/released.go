package api

// Roll is the released name of [CampaignResult].
//
// Deprecated: use [CampaignResult].
type Roll = CampaignResult

// RackRoll is the released name of [RackResult].
//
// Deprecated: use [RackResult].
type RackRoll = RackResult
