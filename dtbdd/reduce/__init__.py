"""Smaller trees and distinct trees."""
