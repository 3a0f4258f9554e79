apiVersion: v2
name: berth
description: Turns pod annotations into affinity, and denies what could fit no node
type: application
version: 0.1.0
appVersion: 0.1.0
