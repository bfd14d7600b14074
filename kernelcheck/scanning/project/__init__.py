"""What a project asks of a scan: its settings, budgets, waivers and baseline."""
