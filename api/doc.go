// Package api holds what crosses the boundary of rejoin: the requests that
// start a run and the reports that it ends with.
//
// Everything here is plain data with a stable JSON form. Later releases add
// fields and values, and remove none.
package api
